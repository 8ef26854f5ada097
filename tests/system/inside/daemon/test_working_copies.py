"""Keeping a folder in step with a sandbox, following its changes, and reaching its ports."""

import json
import os
import socket
import subprocess

import pytest
from clients.monitor import TIMEOUT
from harness.sandbox import Sandbox


@pytest.fixture
def box(daemon):
    return Sandbox(daemon)


@pytest.fixture
def project(tmp_path):
    files = {".gitignore": "*.log\nnode_modules/\n", "src/a": "1", "src/a.log": "", "src/a.o": ""}
    for name, text in (files | {"node_modules/b": "", os.fsdecode(b"\xff"): ""}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "link").symlink_to("src/a")
    return tmp_path


def tree(box, path="/w"):
    *entries, end = box.call("GET", "/files/tree", events=True, path=path)
    assert end == {"type": "end"}
    return [event["entry"]["name"] for event in entries]


@pytest.mark.full
def test_cp_leaves_out_what_is_excluded_or_ignored(box, project, tmp_path_factory):
    box.daemon.sbx("cp", "--gitignore", "--exclude", "*.o", project, f"{box.id}:/w")
    assert tree(box) == [".gitignore", "link", "src", "src/a", "\ufffd"]
    back = tmp_path_factory.mktemp("back")
    box.daemon.sbx("cp", "--exclude", "/src/", "--exclude", "[!l]*", f"{box.id}:/w/.", back)
    assert os.listdir(back) == ["link"]


@pytest.mark.full
def test_sync_sends_what_has_changed_and_deletes_nothing_that_is_left_out(box, project):
    def sync(*flags):
        arguments = "sync", "--json", "--gitignore", "--exclude=*.o", project, f"{box.id}:/w"
        return list(json.loads(box.daemon.output(*arguments, *flags)).values())

    assert sync() == [4, 0]
    (project / "src/a").write_text("2")
    assert sync() == [1, 0] and box.read("/w/link") == b"2" and sync() == [0, 0]
    box.sh("cd /w; printf 3 >src/a; mkdir old; touch old/b old/b.o old/b.log extra")
    assert sync() == [1, 0] and box.read("/w/src/a") == b"2" and "extra" in tree(box)
    assert sync("--delete") == [0, 2] and box.names("/w/old") == ["b.log", "b.o"]
    (project / "old").touch()
    assert b"one side only" in box.daemon.sbx("sync", project, f"{box.id}:/w", status=1).stderr
    careful = "sync", "--delete", "--exclude=*.o", project, f"{box.id}:/w"
    assert b"left out" in box.daemon.sbx(*careful, status=1).stderr
    assert box.names("/w/old") == ["b.o"]
    box.daemon.sbx("sync", "--delete", project, f"{box.id}:/w")
    assert box.stat("/w/old")["type"] == "file"


@pytest.mark.full
def test_a_watch_tells_of_changes_in_new_and_moved_folders_and_ends_with_its_own(box):
    box.sh("mkdir -p /w/left-out /made/deep; touch /made/deep/a")
    with box.open("/files/watch", path="/w", recursive=True, exclude="left-out") as stream:
        events = map(json.loads, stream)

        def after(script, count):
            box.sh(f"cd /w; {script}")
            return [" ".join(map(next(events).get, ("change", "path"))) for _ in range(count)]

        assert next(events) == {"type": "watching"}
        assert after("touch left-out/a; mv /made new", 3) == [
            "created new",
            "created new/deep",
            "created new/deep/a",
        ]
        assert after("mv new/deep moved", 3)[:2] == ["removed new/deep", "created moved"]
        assert after("echo >>moved/a; chmod 600 moved/a; rm moved/a", 3) == [
            "modified moved/a",
            "attributes moved/a",
            "removed moved/a",
        ]
        box.sh("rm -r /w")
        assert list(events)[-1] == {"type": "end"}


@pytest.mark.long
def test_a_server_sleeps_through_idleness_but_not_through_work_or_a_connection(daemon):
    box = Sandbox(daemon, idleMs=1000, network="none")
    box.start("exec nc -ll -p 5432 -e cat")
    box.start("sleep 4; touch /done")
    daemon.wait_until_ended(box.id)
    assert "done" in box.names("/")
    box.sh("(timeout 4 yes; touch /burnt) >/dev/null 2>&1 &")
    daemon.wait_until_ended(box.id)
    with daemon.popen("forward", box.id, "0:5432", stderr=subprocess.DEVNULL) as forward:
        address, port = forward.stdout.readline().decode().split(":")
        with socket.create_connection((address, int(port)), TIMEOUT) as client:
            client.sendall(b"a")
            assert client.recv(1) == b"a" and "burnt" in box.names("/")
            client.settimeout(4)
            with pytest.raises(TimeoutError):
                client.recv(1)
            assert daemon.get(box.id)["state"] == "running"
        forward.kill()
    daemon.wait_until_ended(box.id)
