"""Executed code in a real guest, whose runner is a script that says anything."""

import io
import tarfile
from pathlib import Path

import pytest
from harness.common import eventually
from harness.leftovers import is_at_rest
from harness.script_runner import RUNNER


@pytest.fixture(scope="module")
def with_image(shared_daemon):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, data in {"sh": Path("/bin/busybox").read_bytes(), "node": RUNNER}.items():
            entry = tarfile.TarInfo(f"bin/{name}")
            entry.size, entry.mode = len(data), 0o755
            tar.addfile(entry, io.BytesIO(data))
    assert 'image "code"' in shared_daemon.error(409, "POST", "/v1/execute", {"code": ""})
    shared_daemon.call("PUT", "/v1/images/code", archive.getvalue(), 201)
    # The first use makes a template, whose progress must not get into the answer.
    first = shared_daemon.call("POST", "/v1/execute", {"code": "say value 1"}, events=True)
    assert first["value"] == 1
    yield
    shared_daemon.call("DELETE", "/v1/images/code", status=204)


@pytest.fixture
def execute(daemon, with_image):
    def run(script, caller=daemon, **options):
        return caller.call("POST", "/v1/execute", {"code": script, "timeoutMs": 300000} | options)

    return run


@pytest.mark.full
def test_the_vm_has_no_network_device_and_no_secret_and_is_gone_afterwards(daemon, execute):
    daemon.call("POST", "/v1/environments", {"name": "e", "variables": {"A": "hidden"}}, 201)
    daemon.call("PATCH", "/v1/account", {"defaultEnvironment": "e"})
    try:
        script = (
            "ls /sys/class/net; cat /sys/bus/pci/devices/*/class; env; touch /left; say value 1"
        )
        logs = execute(script)["logs"]
    finally:
        daemon.call("PATCH", "/v1/account", {"defaultEnvironment": None})
        daemon.delete_each("environments")
    assert logs.startswith("lo\n0x") and "0x02" not in logs
    assert "hidden" not in logs and "sbx_" not in logs
    assert execute("[ -e /left ] || say value 9007199254740993")["value"] == 2**53 + 1
    eventually(lambda: is_at_rest(daemon), "nothing is left")


def test_a_guests_escape_sequences_do_not_reach_the_terminal(daemon, sandbox):
    daemon.sh(sandbox, r"printf 'a\033[2Jb\n' >/dev/console")
    assert "a\\x1b[2Jb" in eventually(
        lambda: "2Jb" in (it := daemon.output("logs", sandbox)) and it, "it is logged"
    )
