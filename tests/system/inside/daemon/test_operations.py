"""docs/operate/upgrades.md: an upgrade with sandboxes running, backup and restore."""

import os
import shutil
import signal
import subprocess

import pytest
from clients.monitor import BUILD
from harness.common import eventually
from harness.daemon import Daemon
from harness.leftovers import daemon_pids, monitor_pids
from harness.sandbox import Sandbox, assert_marks, leave_marks
from harness.visitor import Visitor

pytestmark = pytest.mark.full


def install(prefix, kit_id):
    """As a package does it, with a new file in place of each old one."""
    for part in ("bin", "kit"):
        shutil.rmtree(prefix / part, ignore_errors=True)
        subprocess.run(["cp", "-RL", BUILD / part, prefix], check=True)
    (prefix / "kit/id").write_text(f"{kit_id}\n")


@pytest.fixture(scope="module")
def own(state):
    """A daemon that is installed, and has a config file."""
    prefix = state / "installed"
    daemon = Daemon(prefix / "home", program=prefix / "bin/sbx")
    daemon.home.mkdir(parents=True)
    (daemon.home / "sandboxer.conf").write_bytes(
        b"\xef\xbb\xbflisten = 127.0.0.1:7950\r\nhttps = 127.0.0.1:7951\r\n"
        b"ssh = 127.0.0.1:31000-31099\r\ntemplate-limit = 3G\r\n"
    )
    install(prefix, "a" * 16)
    daemon.up()
    yield daemon
    print((daemon.home / "daemon.log").read_text()[-3000:])
    daemon.up()
    daemon.delete_all()
    daemon.down()
    shutil.rmtree(prefix)


def serve_page(daemon, sandbox):
    daemon.sh(sandbox, "echo served >/index.html; httpd -p 80 -h /")
    hosted = daemon.call("PUT", f"/v1/sandboxes/{sandbox}/ports/80", {})
    return Visitor(hosted, daemon.home / "ca.pem")


def test_sandboxes_run_on_through_an_upgrade(own):
    assert (own.home / "endpoint").read_text() == "http://127.0.0.1:7950\n"
    assert own.call("GET", "/v1/status")["templateLimitMib"] == 3072
    box, paused = Sandbox(own), own.create()
    leave_marks(own, box.id)
    command = box.start("echo before; until [ -e /go ]; do sleep 1; done; echo after")
    site = serve_page(own, box.id)
    own.post(paused, "pause")
    monitors = monitor_pids(box.id) + monitor_pids(paused)

    install(own.home.parent, "b" * 16)
    own.sbx("down", "--keep-running")
    assert not daemon_pids(own) and monitor_pids(box.id) + monitor_pids(paused) == monitors
    own.up("--template-limit", "4G")
    assert own.call("GET", "/v1/status")["templateLimitMib"] == 4096

    assert_marks(own, box.id)
    box.sh("touch /go")
    assert own.output("attach", box.id, command) == "before\nafter"
    assert site.get() == (200, b"served\n")
    assert own.get(paused)["state"] == "paused"
    assert_marks(own, own.fork(box.id)[0])

    os.kill(daemon_pids(own)[0], signal.SIGUSR2)  # as systemd restarts it
    eventually(lambda: not daemon_pids(own), "the daemon has gone")
    own.up()
    own.post(paused, "resume")
    assert own.sh(paused, "echo awake") == "awake"
    assert monitor_pids(box.id) + monitor_pids(paused) == monitors


def test_a_backup_restores_sandboxes_snapshots_keys_and_secrets(own, folder):
    sandbox = (own.sandboxes() or [{}])[0].get("id") or own.create()
    for other in own.sandboxes()[1:]:
        own.delete(other["id"])
    leave_marks(own, sandbox)
    own.post(sandbox, "snapshots", 201, name="kept")
    own.sbx("env", "create", "prod")
    own.sbx("env", "set", "prod", "TOKEN=sealed")
    holder, authority = own.new_key(), (own.home / "ca.pem").read_text()

    own.down()
    archive = folder / "backup.tar"
    subprocess.run(["tar", "--sparse", "-C", own.home, "-cf", archive, "."], check=True)
    shutil.rmtree(own.home)
    own.home.mkdir()
    subprocess.run(["tar", "-C", own.home, "-xpf", archive], check=True)
    # As on a host where the daemon's user has another id.
    former = f"--from={(own.home / 'data/db').stat().st_uid}"
    subprocess.run(["chown", "-Rh", former, "999:999", own.home / "data"], check=True)
    own.up()

    assert_marks(holder, sandbox)
    assert (own.home / "ca.pem").read_text() == authority
    copy = own.create(**{"from": "kept", "environment": "prod"})
    assert own.sh(copy, "cat /run/mark; echo $TOKEN") == "memory\nsealed"
