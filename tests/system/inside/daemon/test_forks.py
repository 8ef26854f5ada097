"""Forks and snapshots."""

import json
import os
import subprocess
import time

import pytest
from clients.monitor import BUILD
from harness.common import MIB, eventually
from harness.leftovers import free_bytes, is_at_rest
from harness.sandbox import assert_marks, leave_marks, output_of

IDENTITY = """cat /etc/machine-id /etc/hostname /proc/sys/kernel/hostname
    head -c 16 /dev/urandom | md5sum; md5sum </etc/ssh/ssh_host_ed25519_key"""
PAGE = "wget -qO- http://localhost:8080/"


def test_a_project_is_built_served_forked_stopped_and_resumed(daemon, folder, repeats):
    (folder / "project").mkdir()
    (folder / "project/build").write_text(
        "#!/bin/sh\nmkdir /run/out; echo built >/run/out/index.html"
    )
    (folder / "project/build").chmod(0o755)
    daemon.sbx("new", "--name", "web")
    daemon.sbx("cp", folder / "project", "web:/project")
    daemon.sh("web", "/project/build")
    server = daemon.output("exec", "-d", "web", "httpd", "-fv", "-p", "8080", "-h", "/run/out")
    assert daemon.sh("web", f"until {PAGE}; do sleep 0.1; done") == "built"

    forks = daemon.output("fork", "-n", str(repeats(2, 5)), "web").split()
    assert len(set(forks)) == repeats(2, 5)
    daemon.sbx("stop", "web")
    daemon.down()
    daemon.up()
    assert daemon.get("web")["state"] == "stopped"
    assert daemon.sbx("resume", "web").stderr == b""
    for sandbox in ("web", *forks):
        assert daemon.sh(sandbox, PAGE) == "built"

    daemon.post("web", f"commands/{server}/signal", 204, signal=15)
    log = daemon.call("GET", f"/v1/sandboxes/web/commands/{server}/output")["stderr"]
    assert log.count("response:200") == 2


def test_each_copy_is_a_machine_of_its_own(daemon, sandbox, folder):
    keys = "ssh_host_ed25519_key ssh_host_rsa_key ssh_host_rsa_key.pub"
    daemon.sh(sandbox, f"mkdir /etc/ssh; cd /etc/ssh; for key in {keys}; do echo old >$key; done")
    watch = """until [ -e /run/enough ]; do
        read a </etc/hostname; read b </etc/ssh/ssh_host_ed25519_key
        [ "$a $b" = "$last" ] || echo "$a $b" >>/run/seen; last="$a $b"; usleep 1000; done"""
    daemon.sh(sandbox, f"({watch}) >&- 2>&- & until [ -s /run/seen ]; do usleep 1000; done")
    daemon.post(sandbox, "pause")
    time.sleep(2.5)  # so that a clock that went on from the pause would show
    forks = daemon.fork(sandbox, count=2, env={"ROLE": "copy"})
    assert daemon.get(sandbox)["state"] == "paused"
    daemon.post(sandbox, "resume")
    for each in (sandbox, *forks):
        daemon.sh(each, ": >/run/enough")

    found = [daemon.sh(each, IDENTITY).splitlines() for each in (sandbox, *forks)]
    assert all(len(set(values)) == 3 for values in zip(*found, strict=True))
    for each in (sandbox, *forks):
        before = time.time()
        assert before - 2 < int(daemon.sh(each, "date +%s")) <= time.time()
    fork = forks[0]
    assert daemon.get(fork)["parentId"] == sandbox and daemon.sh(fork, "echo $ROLE") == "copy"
    assert f"{fork} old" not in daemon.sh(fork, "cat /run/seen")
    assert daemon.sh(sandbox, "cat /etc/ssh/*; echo $ROLE") == "old\nold\nold"

    assert "rsa" not in daemon.sh(fork, "ls /etc/ssh")
    (folder / "key").write_text(daemon.sh(fork, "cat /etc/ssh/*_key") + "\n")
    (folder / "key").chmod(0o600)
    public = subprocess.check_output(["ssh-keygen", "-y", "-f", folder / "key"], text=True)
    assert public.strip() == daemon.sh(fork, "cat /etc/ssh/*.pub")


def test_the_parents_stream_goes_on_and_later_writes_are_private(daemon, sandbox):
    script = "i=0; until [ -e /done ]; do echo $((i += 1)); usleep 20000; done; echo $i"
    body = {"argv": ["sh", "-c", script]}
    with daemon.open("POST", f"/v1/sandboxes/{sandbox}/exec", body, events=True) as stream:
        command = json.loads(stream.readline())["commandId"]
        daemon.sh(sandbox, "echo unsynced >/file")
        (fork,) = daemon.fork(sandbox, name="copy")
        daemon.sh(sandbox, "echo parent >>/file; touch /done; sync")
        events = [json.loads(line) for line in stream]
    *numbers, last = map(int, output_of(events).split())
    assert numbers == list(range(1, last + 1)) and events[-1]["exitCode"] == 0

    assert daemon.call("GET", f"/v1/sandboxes/copy/commands/{command}")["state"] == "running"
    daemon.delete(sandbox)
    assert daemon.sh(fork, "sync; echo 3 >/proc/sys/vm/drop_caches; cat /file") == "unsynced"


def test_a_busy_parents_copies_have_every_write_to_its_memory_and_disk(daemon, sandbox, repeats):
    route = f"/v1/sandboxes/{sandbox}"
    probe = (BUILD / "guests/probe").read_bytes()
    daemon.call("PUT", f"{route}/files/content?path=/bin/probe&mode=755", probe, 204)
    daemon.sh(sandbox, "fallocate -l 32M /large")
    # Each reads back what it wrote a round ago, past the guest's cache, and dies of a difference.
    loads = [
        daemon.post(sandbox, "commands", 201, argv=argv, openStdin=True)["id"]
        for argv in (["probe", "disk-load", "/large", at] for at in ("0", "16"))
    ]
    for _ in range(repeats(1, 3)):
        (fork,) = daemon.fork(sandbox)
        daemon.sh(fork, "sleep 1")
        for load in loads:
            command = f"/v1/sandboxes/{fork}/commands/{load}"
            daemon.call("POST", f"{command}/stdin", b"", status=204)
            assert daemon.call("GET", f"{command}/output")["exitCode"] == 0
        daemon.delete(fork)


def test_snapshots_make_new_sandboxes_and_take_one_back(daemon, sandbox):
    before = free_bytes(daemon)
    leave_marks(daemon, sandbox)
    daemon.sh(sandbox, "dd if=/dev/zero of=/large bs=1M count=12 2>&-")
    saved = daemon.output("snapshot", "save", sandbox, "marked")
    assert (
        "exists already"
        in daemon.post(sandbox, "snapshots", 409, name="marked")["error"]["message"]
    )
    assert [(each["id"], each["hasMemory"]) for each in daemon.snapshots()] == [(saved, True)]

    daemon.sh(sandbox, "killall sleep; rm /mark /run/mark; sync")
    daemon.sbx("snapshot", "rollback", "marked")
    assert_marks(daemon, sandbox)
    assert daemon.sh(sandbox, "hostname") == sandbox

    assert "cpus" in daemon.error(400, "POST", "/v1/sandboxes", {"from": "marked", "cpus": 2})
    daemon.delete(sandbox)
    copy = daemon.create(**{"from": "marked"})
    assert (
        "another sandbox" in daemon.post(copy, "rollback", 409, snapshot=saved)["error"]["message"]
    )
    daemon.call("DELETE", "/v1/snapshots/marked", status=204)
    assert "no snapshot" in daemon.error(404, "POST", "/v1/sandboxes", {"from": "marked"})
    daemon.post(copy, "stop")
    (fork,) = daemon.fork(copy)
    daemon.delete(copy)
    assert_marks(daemon, fork)
    assert free_bytes(daemon) < before - 12 * MIB

    daemon.delete(fork)
    eventually(lambda: is_at_rest(daemon), "no file is left")
    eventually(lambda: free_bytes(daemon) > before - 4 * MIB, "the space is back")


@pytest.mark.full
def test_a_long_line_of_forks_has_a_bounded_number_of_layers(daemon, sandbox):
    depths = []
    for generation in range(11):
        daemon.sh(sandbox, f"echo {generation} | tee -a /run/line >>/line")
        parent, (sandbox,) = sandbox, daemon.fork(sandbox)
        daemon.delete(parent)
        files = os.listdir(daemon.home / "data/pool/sandboxes" / sandbox)
        depths.append(sum(name.startswith("mapped.") for name in files))
    assert depths == [*range(2, 10), 1, 2, 3]
    assert daemon.sh(sandbox, "cat /run/line /line").split() == [str(n) for n in range(11)] * 2
