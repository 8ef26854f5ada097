"""sbx doctor on hosts that lack something, and whether its remedies work."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

import pytest
from clients.monitor import MonitorError
from harness.daemon import SBX

pytestmark = pytest.mark.skipif(
    os.environ.get("SANDBOXER_LAB") != "emulated", reason="these change the whole host's settings"
)


def findings(name, wrapper=()):
    report = json.loads(subprocess.run([*wrapper, SBX, "doctor", "--json"], stdout=-1).stdout)
    return [(each["status"], each["detail"]) for each in report["checks"] if each["name"] == name]


@contextlib.contextmanager
def setting(path, value):
    if not Path(path).exists():
        pytest.skip(f"this kernel has no {path}")
    before = Path(path).read_text()
    Path(path).write_text(value)
    try:
        yield
    finally:
        Path(path).write_text(before)


def test_where_io_uring_is_off_the_remedy_allows_it_for_monitors_alone(tiny):
    with (
        setting("/proc/sys/kernel/io_uring_group", "-1"),
        setting("/proc/sys/kernel/io_uring_disabled", "1"),  # which still lets root have it
    ):
        assert findings("io_uring")[0][0] == "problem"
        Path("/proc/sys/kernel/io_uring_disabled").write_text("2")  # as RHEL has it
        with pytest.raises(MonitorError, match="io_uring.*sbx doctor"):
            tiny("halt")
        ((status, detail),) = findings("io_uring")
        assert status == "problem"
        subprocess.run(detail.partition("no other user: ")[2], shell=True, check=True)
        assert findings("io_uring") == [("ok", "available")]
        assert tiny("halt").call("GET", "/")["state"] == "Running"
        assert Path("/proc/sys/kernel/io_uring_disabled").read_text() == "1\n"


def test_an_old_version_number_is_no_problem():
    assert findings("host", ["setarch", "--uname-2.6"])[0][0] == "ok"


def test_without_user_namespaces_it_names_the_setting():
    plain = "setpriv --reuid=65534 --inh-caps=+dac_override --ambient-caps=+dac_override".split()
    assert findings("namespaces", plain)[0][0] == "ok"
    with setting("/proc/sys/user/max_user_namespaces", "0"):
        assert "sysctl user.max_user_namespaces=" in findings("namespaces", plain)[0][1]


def test_without_cgroup_v2_it_names_the_boot_argument():
    script = 'mount -t tmpfs tmpfs /sys/fs/cgroup && exec "$@"'
    ((_, detail),) = findings("cgroups", ["unshare", "-m", "sh", "-c", script, "sh"])
    assert "unified_cgroup_hierarchy=1" in detail


def test_it_names_the_settings_that_slow_a_start_until_they_are_changed():
    def advice(word):
        return [detail for _, detail in findings("speed") if word in detail]

    assert advice("nx_huge_pages")
    (detail,) = advice("favordynmods")
    subprocess.run(detail.rpartition(": ")[2], shell=True, check=True)
    try:
        assert not advice("favordynmods")
    finally:
        subprocess.run("mount --options-mode ignore -o remount /sys/fs/cgroup".split(), check=True)
