"""The daemon against a code interpreter that answers what it likes."""

import json

import pytest
from clients.agent import DATA_MAX, Type, encode
from fake_host.agent import Impostor
from harness.sandbox import Sandbox

END = {"executionCount": 1}
PICTURE = {"main": False, "png": "iVBORw==", "text": "<Figure>"}


@pytest.fixture
def answering(daemon):
    """answering(*lines) gives a sandbox whose interpreter says those."""
    box, said = Sandbox(daemon), []

    def answer(step):
        frames = (encode(Type.BYTES, data=each) for each in said)
        raise Impostor(b"".join(frames) + encode(Type.OK))

    def arm(*lines):
        data = b"".join(
            each if isinstance(each, bytes) else json.dumps(each).encode() + b"\n" for each in lines
        )
        said[:] = [data[at : at + DATA_MAX] for at in range(0, len(data), DATA_MAX)]
        return box

    with daemon.steps.hooked("agent INTERPRET", answer):
        yield arm


def test_pieces_make_one_answer_or_a_stream(answering):
    box = answering({}, {"stdout": "a\0"}, {"results": [PICTURE]}, {"stdout": "b"}, END)
    run = box.call("POST", "/code", {"code": "x"})
    assert (run["stdout"], run["results"], run["truncated"]) == ("a\0b", [PICTURE], False)
    events = box.call("POST", "/code", {"code": "x"}, events=True)
    assert [each["type"] for each in events] == ["printed", "result", "printed", "finished"]


def test_what_makes_no_sense_is_refused(answering):
    for lines in [
        [b"no JSON\n"],
        [[]],
        [{"stdout": 1}],
        [{"results": [{"main": True, "png": 1}]}],
        [{"results": [{"main": True, "unheard": "of"}]}],
        [END | {"error": {"name": "alone"}}],
        [{"stdout": "and no end"}],
        [b"[" * 100_000 + b"\n"],
        [b"a" * (17 << 20)],
    ]:
        error = answering(*lines).error(502, "POST", "/code", {"code": "x"})
        assert "interpreter" in error["message"]
    answering({"contexts": [{"id": 1}]}).error(502, "GET", "/code/contexts")


def test_an_answer_is_bounded_and_says_so(answering):
    box = answering(*[{"stdout": "a" * 60_000}] * 80, {"stdout": "the end"}, END)
    run = box.call("POST", "/code", {"code": "x"})
    assert (
        run["truncated"] and run["stdout"].endswith("the end") and len(run["stdout"]) < 4.1 * 2**20
    )


def test_sbx_code_prints_saves_pictures_and_fails_as_the_code_does(daemon, answering, folder):
    value = {"results": [{"main": True, "text": "42"}]}
    box = answering({"stdout": "said\n"}, {"results": [PICTURE]}, value, END)
    assert daemon.output("code", box.id, "-c", "x", "--save", folder).split() == ["said", "42"]
    assert [each.read_bytes() for each in folder.glob("*.png")] == [b"\x89PNG"]
    answering(END | {"error": {"name": "KeyError", "value": "x", "traceback": "line 2"}})
    assert b"line 2" in daemon.sbx("code", box.id, input=b"x", status=1).stderr
