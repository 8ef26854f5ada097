"""The daemon against an agent that answers what it likes."""

import tarfile

import pytest
from clients.agent import Type, encode
from fake_host.agent import Impostor
from harness.archive import archive, directory, entry, hard_link, members, symlink
from harness.sandbox import Sandbox

OK = encode(Type.OK)
TOP = directory(".")


@pytest.fixture
def impostor(daemon):
    """impostor(frames) gives a sandbox whose agent answers the next request with those."""
    box, answers = Sandbox(daemon), []

    def answer(step):
        if step.name.startswith("agent ") and answers:
            raise Impostor(answers.pop())

    def arm(frames):
        answers.append(frames)
        return box

    daemon.steps.hooks.append(answer)
    return arm


def item(**fields):
    return encode(Type.ITEM, **fields)


def as_frames(*entries):
    return encode(Type.BYTES, data=archive(*entries)) + OK


def test_answers_that_make_no_sense_are_refused(impostor):
    here = {"path": "/"}
    for route, query, frames in [
        ("/files", here, item(name="../up")),
        ("/files", here, item(name="..")),
        ("/files", here, item(name="a\0b")),
        ("/files", here, item(name="x" * 256)),
        ("/files", here, item(name="a") * 2),
        ("/files", here, item(name="a", target="x" * 4096)),
        ("/files/stat", here, b""),
        ("/files/stat", here, item(name="a") * 2),
        ("/files/content", here | {"length": 1}, encode(Type.BYTES, data=b"more")),
        ("/files/content", here, encode(Type.BYTES, data=bytes(40_000))),
        ("/files/archive", here, b""),
        ("/commands", {}, item(id="../a", pid=1)),
        ("/commands", {}, item(id="a", exit_code=256)),
        ("/commands/a/output", {"stdoutOffset": 5}, OK + encode(Type.OUTPUT, stream=1, data="a")),
        ("/processes", {}, item(name="a", arg=[""] * 2000)),
        ("/metrics", {}, encode(Type.EXIT)),
    ]:
        assert "agent" in impostor(frames + OK).error(502, "GET", route, **query)["message"]


def test_an_archive_that_could_mislead_an_extractor_is_refused(impostor):
    for entries in [
        [entry("no top")],
        [TOP, entry("../up")],
        [TOP, entry("/absolute")],
        [TOP, symlink("door", "/"), entry("door/behind")],
        [TOP, symlink("door", "/"), directory("door")],
        [TOP, symlink("door", "/"), entry("e"), entry("door/behind")],
        [TOP, directory("a"), entry("ab/no parent")],
        [TOP, entry("device", tarfile.CHRTYPE)],
        [TOP, entry("a"), hard_link("b", "a")],
    ]:
        error = impostor(as_frames(*entries)).error(502, "GET", "/files/archive", path="/")
        assert "bad archive" in error["message"]
    box = impostor(as_frames(TOP, directory("a"), entry("a/b", mode=0o6755), entry("a.c")))
    found = members(box.download("/files/archive", path="/"))
    assert list(found) == [".", "a", "a/b", "a.c"] and found["a/b"].mode == 0o755


def test_long_lists_huge_numbers_and_escapes_are_cut_down(impostor):
    box = impostor(item(name="a", pid=2**64 - 1) * 5000)
    assert (listed := box.download("/processes")).endswith(b'"truncated":true}\n')
    assert listed.count(b'"pid":9007199254740991,') == 4096
    refusal = encode(Type.ERROR, message="\x1b[2J" + "x" * 30_000, errno=2**40)
    error = impostor(refusal).error(502, "GET", "/metrics")
    assert error["message"].startswith(r"\x1b[2J") and len(error["message"]) < 1000
    assert "errno" not in error
