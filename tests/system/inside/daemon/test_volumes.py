"""Volumes in real guests. Who may have one is tested in tests/rules."""

import os

import pytest
from harness.sandbox import Sandbox, describe_tree

WRITER = [{"name": "data", "path": "/data"}]
READER = [WRITER[0] | {"readOnly": True}]


@pytest.fixture
def daemon(daemon):
    daemon.call("POST", "/v1/volumes", {"name": "data", "sizeMib": 128}, 201)
    yield daemon
    daemon.delete_all()
    daemon.delete_each("volumes")


def run(daemon, volumes, script, **fields):
    body = {"argv": ["sh", "-c", script], "sandbox": {"volumes": volumes}} | fields
    result = daemon.call("POST", "/v1/run", body)
    return (result["stdout"] + result["stderr"]).strip()


def test_what_a_run_writes_is_there_for_the_next_with_no_sync_and_no_boot(daemon):
    assert run(daemon, WRITER, "ls -A /data; echo one >/data/a") == ""
    events = daemon.call("POST", "/v1/sandboxes", {"volumes": WRITER}, events=True)
    assert [event["type"] for event in events] == ["created"]
    box = events[0]["sandbox"]["id"]
    daemon.sh(box, "exec 3>>/data/a; echo two >&3; echo memory >/run/mark")
    daemon.post(box, "stop")
    daemon.post(box, "resume")
    daemon.sh(box, "cat /run/mark >>/data/a")
    daemon.post(box, "pause")
    daemon.delete(box)
    assert run(daemon, WRITER, "cat /data/a").split() == ["one", "two", "memory"]


@pytest.mark.full
def test_readers_share_it_after_a_crash_and_none_can_change_it(daemon):
    writer = Sandbox(daemon, volumes=WRITER)
    writer.sh("echo kept >/data/a; sync")
    writer.start("echo c >/proc/sysrq-trigger")
    assert daemon.wait_until_ended(writer.id)["state"] == "crashed"
    daemon.delete(writer.id)
    reader = Sandbox(daemon, volumes=READER)
    (fork,) = daemon.fork(reader.id)
    attack = "mount -o remount,rw /data; blockdev --setrw /dev/vdc; dd if=/dev/zero of=/dev/vdc"
    assert "Read-only" in reader.sh(f"touch /data/b 2>&1; {attack} bs=1M count=1 conv=fsync; :")
    assert daemon.sh(fork, "ls /data; cat /data/a") == "a\nkept"


@pytest.mark.long
def test_files_go_in_and_out_with_no_sandbox_and_a_clone_is_its_own(daemon, tmp_path):
    (source := tmp_path / "source/deep").mkdir(parents=True)
    (source / "a").write_bytes(os.urandom(300_000))
    (source / "way-out").symlink_to("/etc/passwd")
    daemon.sbx("volume", "cp", source, "data:/")
    daemon.sbx("volume", "clone", "data", "copy", "--size", "256M")
    daemon.sbx("volume", "files", "rm", "-r", "data:deep")
    daemon.sbx("volume", "cp", "copy:deep", tmp_path / "back")
    assert describe_tree(tmp_path / "back") == describe_tree(source)
    assert daemon.call("GET", "/v1/volumes/data/files?path=..")["entries"] == []
    daemon.error(404, "GET", "/v1/volumes/copy/files/content?path=deep/way-out")
    full = daemon.error(409, "PUT", "/v1/volumes/data/files/content?path=big", bytes(100 << 20))
    assert "No space" in full and not daemon.call("GET", "/v1/volumes/data/files?path=.")["entries"]
    assert not daemon.sandboxes()

    home = [{"name": "copy", "path": "/home/user"}]
    script = "touch deep/a new; df -m . | awk 'END { print ($2 > 200) }'"
    assert run(daemon, home, script, user="user") == "1"
    daemon.sbx("volume", "files", "put", "copy:later", input=b"a")
    assert daemon.call("GET", "/v1/volumes/copy/files/stat?path=later")["uid"] == 1000
