"""A workload that uses something up, and what still works then."""

import pytest
from clients.monitor import BUILD
from harness.archive import archive, entry
from harness.common import eventually
from harness.sandbox import Sandbox


@pytest.fixture
def small(daemon):
    box = Sandbox(daemon, memoryMib=128, diskMib=256)
    box.write("/bin/probe", (BUILD / "guests/probe").read_bytes(), mode="755")
    return box


def start_and_await_output(box, script, **fields):
    command = box.start(script, **fields)
    eventually(lambda: box.call("GET", f"/commands/{command}")["stdoutBytes"], "it has its fill")
    return command


def assert_the_agent_works(box, **query):
    assert box.call("GET", "/metrics")["uptimeMs"]
    assert box.stat("/bin/probe", **query)["size"] and "probe" in box.names("/bin")
    box.call("POST", "/snapshots", {"name": "full"}, 201)


def assert_a_stop_keeps(box, path):
    assert not box.call("POST", "/stop", {"keepMemory": False})["stateReason"]
    box.call("POST", "/resume")
    assert box.read(path) == b"written"


@pytest.mark.full
def test_with_no_task_left_only_commands_are_refused_and_a_stop_loses_nothing(small):
    start_and_await_output(small, "exec probe use-up tasks /kept")
    assert_a_stop_keeps(small, "/kept")

    hog = start_and_await_output(small, "exec probe use-up tasks /kept")
    assert_the_agent_works(small)
    threads = max(process["threads"] for process in small.processes())
    message = small.error(503, "POST", "/exec", {"argv": ["true"]})["message"]
    assert f"limit of {threads} processes and threads" in message and "KILL" in message
    small.call("POST", f"/commands/{hog}/signal", {"signal": 9}, 204)
    small.call("GET", f"/commands/{hog}/output", events=True)

    start_and_await_output(small, "exec probe use-up tasks /tmp/a", user="user")
    for _ in range(10):  # Linux lets one more by, and the agent's own checks must not take that
        assert small.sh("echo last", user="user") == "last"
    start_and_await_output(small, "echo; exec sleep 9999", user="user")
    refused = small.call("POST", "/exec", {"argv": ["true"], "user": "user"})
    assert refused["exitCode"] == 126 and "user has reached the limit" in refused["stderr"]


@pytest.mark.full
def test_with_no_descriptor_or_disk_left_the_agent_works(small):
    start_and_await_output(small, "exec probe use-up descriptors /tmp/kept", user="user")
    small.sh("mkdir /etc/ssh; touch /etc/ssh/ssh_host_rsa_key; sync")
    small.sh("fallocate -l 1G /fill; cat /dev/zero >>/fill; fallocate -l 1G /run/a; true")
    assert_the_agent_works(small, user="user")
    small.daemon.fork(small.id)
    assert_a_stop_keeps(small, "/tmp/kept")


@pytest.mark.full
def test_with_memory_that_no_kill_frees_the_agent_works(small):
    fill = "echo -n written >/kept; cat /dev/zero >/dev/shm/a; exec cat /dev/zero >/run/a"
    result = small.call("POST", "/exec", {"argv": ["sh", "-c", fill]})
    assert result["exitCode"] == 137 and "ran out of memory" in result["stderr"]
    assert small.processes()
    assert_the_agent_works(small)
    assert_a_stop_keeps(small, "/kept")


@pytest.mark.full
@pytest.mark.parametrize("route", ["content", "archive"])
def test_uploads_to_memory_count_as_the_workloads(small, route):
    def upload(path, mib):
        if route == "content":
            return "PUT", "/files/content", bytes(mib << 20), {"path": path}
        tar = archive(entry(path[1:], data=bytes(mib << 20)))
        return "PUT", "/files/archive", tar, {"path": "/"}

    *request, query = upload("/dev/shm/a", 16)
    small.call(*request, 204, user="user", **query)
    charged = small.sh("grep -w shmem /sys/fs/cgroup/commands/memory.stat").split()[1]
    assert int(charged) >= 15 << 20

    fill = "cat /dev/zero >/run/a; exec cat /dev/zero >/dev/a"
    assert small.call("POST", "/exec", {"argv": ["sh", "-c", fill]})["exitCode"] == 137
    *request, query = upload("/dev/shm/b", 4)
    assert "memory" in small.error(409, *request, **query)["message"]
    assert "b" not in small.names("/dev/shm")
    small.write("/kept", b"written")
    assert_the_agent_works(small)
    small.call("DELETE", "/files", status=204, path="/run/a")
    small.call(*request, 204, **query)
    assert_a_stop_keeps(small, "/kept")


def test_a_stop_that_cannot_sync_fails_or_keeps_the_memory(daemon):
    """Root can take the agent's room away. Then it is like one from before it kept any."""
    box = Sandbox(daemon)
    script = "echo 20 >/proc/sys/kernel/threads-max; echo -n written >/kept; echo; read never"
    start_and_await_output(box, script, openStdin=True)
    message = box.error(409, "POST", "/stop", {"keepMemory": False})["message"]
    assert "could not be synced" in message and "keepMemory" in message
    assert box.call("GET", "")["state"] == "running"

    assert b"only its saved memory" in daemon.sbx("stop", box.id).stderr
    assert "are lost" in box.call("POST", "/stop", {"keepMemory": False})["stateReason"]


@pytest.mark.long
def test_the_1025th_command_is_refused_and_not_taken_for_a_crash(daemon):
    box = Sandbox(daemon)
    for _ in range(1024):
        box.call("POST", "/commands", {"argv": ["sleep", "9999"]}, 201)
    error = box.error(503, "POST", "/exec", {"argv": ["true"]})
    assert "limit of 1024 running commands" in error["message"]
