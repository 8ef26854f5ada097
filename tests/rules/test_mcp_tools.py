"""What the MCP tools do with sandboxes, commands and files."""

import base64
import datetime

import pytest
from archives import Image, file
from harness.common import eventually
from harness.mcp_client import connected


@pytest.fixture
def session(daemon):
    with connected(daemon) as opened:
        yield opened


@pytest.fixture
def box(session):
    return {"sandbox": session.call("create_sandbox")["id"]}


@pytest.mark.full
def test_a_sandbox_starts_from_a_listed_image_or_snapshot(daemon, session, box):
    daemon.call("PUT", "/v1/images/mine", Image([[file("a")]]).oci(), 201)
    daemon.post(daemon.create(), "snapshots", 201, name="owners")
    session.call("write_file", **box, path="/a", content="saved")
    saved = session.call("save_snapshot", **box, name="ready")
    listed = session.call("list_images_and_snapshots")
    assert listed == {"images": ["base", "mine"], "snapshots": [saved], "truncated": False}
    assert session.call("create_sandbox", image="mine")["image"] == "mine"
    copy = session.call("create_sandbox", **{"from": "ready"})["id"]
    assert session.call("read_file", sandbox=copy, path="/a")["text"] == "saved"
    assert session.failure("create_sandbox", **{"from": "owners"})["code"] == "not_found"


@pytest.mark.full
def test_resuming_gives_the_time_that_is_asked_for_and_no_more(daemon, session):
    def hours_left(**options):
        sandbox = session.call("resume_sandbox", sandbox=box, **options)
        assert sandbox["state"] == "running"
        end = datetime.datetime.fromisoformat(sandbox["expiresAt"])
        return round((end - datetime.datetime.now(datetime.UTC)).total_seconds() / 3600)

    box = session.call("create_sandbox", ttlMs=600_000)["id"]
    daemon.post(box, "stop")
    assert "resume" in session.failure("run_command", sandbox=box, command="true")["message"]
    assert hours_left() == 1
    assert hours_left(ttlMs=3 * 3600_000) == hours_left(ttlMs=3 * 3600_000) == hours_left() == 3


def test_a_command_gets_its_settings_and_can_be_followed_in_the_background(session, box):
    assert session.call("run_command", **box, command="echo $A", env=["A=b=c"])["stdout"] == "b=c\n"
    assert "env" in session.failure("run_command", **box, command="true", env=["A"])["message"]
    for field in ("cwd", "user"):
        failure = session.failure("run_command", **box, command="true", **{field: "missing"})
        assert failure["message"].startswith(f'"{field}"')

    job = box | session.call("run_command", **box, command="echo up; sleep 9", background=True)
    eventually(lambda: session.call("check_command", **job, waitMs=100)["stdout"], "it has begun")
    later = session.call("check_command", **job, stdoutOffset=1, waitMs=300)
    assert later["running"] and (later["stdout"], later["stdoutOffset"]) == ("p\n", 3)
    ended = session.call("check_command", **job, stdoutOffset=3, kill=True, waitMs=60000)
    assert (ended["running"], ended["exitCode"], ended["stdout"]) == (False, 137, "")
    assert session.failure("check_command", **box, commandId="none")["code"] == "not_found"


def test_an_edit_changes_only_what_matches_once(session, box):
    def content():
        return base64.b64decode(session.call("read_file", **at)["base64"])

    at, before = box | {"path": "/a"}, b"\xef\xbb\xbfa = 1\r\nb = 1\r\n\xff\0end"
    session.call("write_file", **at, contentBase64=base64.b64encode(before).decode())
    assert session.failure("edit_file", **at, oldText="1", newText="2")["code"] == "many_matches"
    assert "\\r\\n" in session.failure("edit_file", **at, oldText="1\nb", newText="")["message"]
    huge = {"oldText": " ", "newText": "a" * 2**20, "replaceAll": True}
    assert session.failure("edit_file", **at, **huge)["code"] == "too_large"
    assert content() == before
    assert session.call("edit_file", **at, oldText="end", newText="é") == {"replaced": 1}
    assert (
        session.call("edit_file", **at, oldText="1", newText="11", replaceAll=True)["replaced"] == 2
    )
    assert content() == before.replace(b"1", b"11").replace(b"end", "é".encode())


@pytest.mark.full
def test_a_picture_comes_whole_and_as_an_image(daemon, session, box):
    def read(content):
        route = f"/v1/sandboxes/{box['sandbox']}/files/content?path=/a"
        with daemon.open("PUT", route, content) as response:
            assert response.status < 300
        return session.result("read_file", **box, path="/a")

    for kind, start in {"png": b"\x89PNG\r\n\x1a\n", "webp": b"RIFF\0\0\0\0WEBPVP8"}.items():
        picture = read(start + bytes(100_000)).content[1]
        assert (picture.type, picture.mime_type) == ("image", f"image/{kind}")
        assert base64.b64decode(picture.data) == start + bytes(100_000)
    assert read(b"GIF89a is a format").structured_content["text"] == "GIF89a is a format"
    assert "smaller" in read(b"\xff\xd8\xff" + bytes(4_000_000)).content[0].text


@pytest.mark.parametrize("shell", [["sh"], ["busybox", "sh"]])
@pytest.mark.full
def test_a_search_takes_its_words_as_text(daemon, session, box, folder, shell):
    def search(**options):
        found = session.call("search_files", **box, **{"path": str(folder)} | options)["matches"]
        return sorted(found.replace(f"{folder}/", "").splitlines())

    daemon.host.stand_in_for = lambda argv: argv[:1] == ["sh"] and [*shell, *argv[1:]]
    (folder / ".git").mkdir()
    for name in ("a b.py", "c.txt", ".git/d.py"):
        (folder / name).write_text("one\n-two; $(three)\n")
    assert search() == ["a b.py", "c.txt"] and search(path=f"{folder}/.git") == [".git/d.py"]
    assert search(name="*.py", pattern=r"-two; \$\(|four") == ["a b.py:2:-two; $(three)"]
    assert search(pattern="four") == []
    assert "-delete" in session.failure("search_files", **box, path="-delete")["message"]
