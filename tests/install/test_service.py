"""The packaged service under a real systemd, which runs in namespaces of its own in the lab."""

import contextlib
import json
import os
import subprocess
import time
from pathlib import Path

import pytest
from harness.common import eventually, process_status
from harness.leftovers import monitor_pids

ENTER = Path(__file__).with_name("enter")
MARK = "echo disk >/mark; echo memory >/run/mark"
ALL_WALLS = ["seccomp", "uid", "namespaces", "cgroup", "landlock", "limits"]


class Host:
    def __init__(self, root):
        self.root = root

    def boot(self):
        cgroup = Path(f"/sys/fs/cgroup/host-{time.monotonic_ns()}")
        Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+cpu +memory +pids")
        cgroup.mkdir()
        # Only PID 1 enters the cgroup: one with a process in it cannot hand controllers down.
        unshare = ["unshare", "--net", "--uts", "--ipc", "--mount", "--pid", "--kill-child"]
        script = 'echo 0 >"$0/cgroup.procs" && exec unshare --cgroup "$@"'
        self.outer = subprocess.Popen(
            [*unshare, "sh", "-c", script, cgroup, ENTER, self.root, "/lib/systemd/systemd"],
            env=os.environ | {"container": "trial"},
            stdin=subprocess.DEVNULL,
        )
        children = Path(f"/proc/{self.outer.pid}/task/{self.outer.pid}/children")

        def systemd_is_up():
            pid = children.read_text().strip()
            return pid and Path(f"/proc/{pid}/root/run/systemd/private").exists() and pid

        self.init = eventually(systemd_is_up, "systemd is up")
        started = ("running", "failed", "auto-restart")
        eventually(lambda: self.state() in started, "the service has started")
        assert self.state() == "running"

    def power_off(self):
        self.run("systemctl poweroff")
        self.outer.wait(300)

    def run(self, script):
        enter = ["nsenter", "--all", f"--target={self.init}", "env", "-i", "HOME=/root"]
        command = [*enter, "PATH=/usr/sbin:/usr/bin", "sh", "-ec", script]
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
        )

    def sh(self, script):
        result = self.run(script)
        assert result.returncode == 0, result
        return result.stdout.strip()

    def state(self):
        return self.run("systemctl show -P SubState sandboxer").stdout.strip()

    def assert_marks(self):
        assert self.sh("sbx exec box -- cat /mark /run/mark") == "disk\nmemory"


@pytest.fixture(scope="module")
def booted():
    """Its state is on ext4, so the daemon has to mount a pool."""
    if os.environ.get("SANDBOXER_LAB") != "emulated":
        pytest.fail("this boots a second systemd: run it with tools/lab --emulate", pytrace=False)
    state = Path(os.environ["LAB_STATE"])
    script = """mkdir upper work root
        mount -t overlay -o "lowerdir=$TRIAL_ROOTS/service,upperdir=upper,workdir=work" trial root
        truncate -s 8G var.ext4 && mkfs.ext4 -q -E assume_storage_prezeroed=1 var.ext4
        mkdir root/var/lib/sandboxer && mount -o loop var.ext4 root/var/lib/sandboxer"""
    subprocess.run(["sh", "-ec", script], cwd=state, check=True)
    return Host(state / "root")


@pytest.fixture
def host(booted):
    try:
        if not hasattr(booted, "init"):
            booted.boot()
            booted.box = booted.sh(f"sbx new --name box; sbx exec box -- sh -c '{MARK}'")
        yield booted
    finally:
        with contextlib.suppress(AttributeError):
            print(booted.run("journalctl -n 30 -u sandboxer").stdout)


def test_it_runs_as_its_user_with_every_wall_and_serves_its_group(host):
    status = json.loads(host.sh("sbx info --json"))
    assert status["walls"] == ALL_WALLS and status["storage"] == "reflink"
    daemon = host.sh(
        "main=$(systemctl show -P MainPID sandboxer); for p in $(cat /proc/$main/task/*/children);"
        "do [ $(cat /proc/$p/comm) != sbxd ] || grep ^Uid /proc/$p/status; done"
    )
    assert daemon.split()[1] == host.sh("id -u sandboxer")
    assert process_status(*monitor_pids(host.box))["CapEff"] == "0" * 16

    host.sh("useradd -m -G sandboxer member; useradd -m stranger")
    assert host.sh("runuser -u member -- sbx run -- echo hello") == "hello"
    assert host.run("runuser -u stranger -- cat /var/lib/sandboxer/owner.key").returncode == 1
    refusal = host.run("runuser -u stranger -- sbx up --offline").stderr
    assert "join the group sandboxer" in refusal


def test_monitors_are_in_a_unit_that_systemd_has_delegated(host):
    (monitor,) = monitor_pids(host.box)
    *_, slice_name, unit, sandbox = Path(f"/proc/{monitor}/cgroup").read_text().strip().split("/")
    assert (slice_name, sandbox) == ("sandboxer.slice", host.box)
    assert host.sh(f"systemctl daemon-reload; systemctl show -P Delegate {unit}") == "yes"
    assert host.sh(f"cat /sys/fs/cgroup/{slice_name}/{unit}/{sandbox}/pids.max") == "33"
    host.sh("! test -e /sys/fs/cgroup/sandboxer")


def test_its_tools_work_in_the_unit(host):
    host.sh("tar -cf /root/image.tar -C /usr/lib/sandboxer/build bin/sbx-vmm")
    host.sh("sbx image import tiny /root/image.tar")
    assert "tiny" in host.sh("sbx image ls")


def test_sandboxes_outlive_a_restart_a_crash_and_an_upgrade(host):
    monitor, url = monitor_pids(host.box), host.sh("sbx host --public box 80")
    for event in (
        "systemctl restart sandboxer",
        "systemctl kill --kill-whom=main -s KILL sandboxer",
        "rm -f /usr/sbin/policy-rc.d; dpkg -i /root/*.deb",
    ):
        before = host.sh("systemctl show -P InvocationID sandboxer")
        host.sh(event)
        eventually(
            lambda old=before: host.sh("systemctl show -P InvocationID sandboxer") != old
            and host.state() == "running",
            "there is a new daemon",
        )
        host.assert_marks()
        assert monitor_pids(host.box) == monitor, event
    assert url in host.sh("sbx host box")
    assert host.sh("sbx fork --name copy box >&2; sbx exec copy -- cat /run/mark") == "memory"
    host.sh("sbx rm copy")


def test_a_shutdown_saves_sandboxes(host):
    host.power_off()
    assert not monitor_pids(host.box)
    host.boot()
    host.assert_marks()


def test_backup_and_restore(host):
    host.sh("systemctl stop sandboxer")
    assert "systemctl start sandboxer" in host.run("sbx ls").stderr
    assert not host.sh("systemctl list-units --no-legend 'sandboxer-monitors-*'")
    host.sh("""tar --sparse -C /var/lib/sandboxer -cf /root/backup.tar .
        find /var/lib/sandboxer -mindepth 1 -delete
        usermod --uid 555 sandboxer
        tar -C /var/lib/sandboxer -xpf /root/backup.tar
        systemctl start sandboxer""")
    host.assert_marks()


def test_a_purge_stops_it_and_keeps_the_state(host):
    host.sh("dpkg --purge sandboxer sandboxer-vmm")
    assert not monitor_pids(host.box)
    host.sh("test -e /var/lib/sandboxer/data/pool.xfs; ! test -e /usr/lib/sandboxer")
