"""sbx in Debian roots that have only what the package, or docs/start/install.md, brings."""

import os
import subprocess
from pathlib import Path

import pytest

ROOTS = Path(os.environ["TRIAL_ROOTS"])
ENTER = Path(__file__).with_name("enter")

RUN = """
trap 'sbx down' EXIT
sbx up --offline --emulate >&2
echo hello | sbx run -- tr a-z A-Z
"""
BUILD_IMAGE = """
sbx image build debian >&2
sbx run --image debian -- python3 -c 'print(6 * 7)'
sbx run -- sh -ec 'mkdir /l /m; mount -t overlay -o lowerdir=/etc:/l on-demand /m; uname -r'
"""


def inside(root, script, user=None, status=0):
    login = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups", "--reset-env"]
    command = [ENTER, ROOTS / root, *(login if user else []), "bash", "-euc", script]
    result = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=1800
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


@pytest.mark.parametrize(("root", "has_cloud_kernel"), [("package", True), ("clone", False)])
def test_run_and_image_build(root, has_cloud_kernel):
    inside(root, "rm -rf ~/.local/state/sandboxer; ! [ -e ~/sandboxer ]")
    *said, kernel = inside(root, RUN + BUILD_IMAGE).stdout.split()
    assert said == ["HELLO", "42"] and ("cloud" in kernel) == has_cloud_kernel


def test_without_root_the_emulated_host_runs_with_the_installed_config():
    inside("package", "id plain || useradd -m plain; ! command -v sudo")
    config = ROOTS / "package/etc/sandboxer/sandboxer.conf"
    example = config.read_text()
    config.write_text(example + "listen = 127.0.0.1:7953\n")
    try:
        result = inside("package", RUN, user="plain")
    finally:
        config.write_text(example)
    assert result.stdout == "HELLO\n" and "http://127.0.0.1:7953" in result.stderr


def test_without_root_or_subordinate_ids_it_says_what_it_needs():
    inside("package", "id limited || useradd -m --system limited")
    said = inside("package", "sbx up --offline", user="limited", status=1).stderr
    assert "With root: sudo" in said and "'sbx up --emulate'" in said


def test_manual_pages_and_zsh_completion():
    assert "--keep-running" in inside("service", "man sbx").stdout
    assert "template-limit" in inside("service", "man 5 sandboxer.conf").stdout
    script = r"""
        zmodload zsh/zpty
        zpty shell zsh -f
        zpty -w shell 'autoload compinit && compinit -D'
        for typed in 'sbx snaps' 'sbx image pu' 'sbx run --mem' 'sbxd --exam'; do
            zpty -w shell "$typed"$'\t\x01echo got: '
        done
        zpty -w shell exit
        zpty -r shell"""
    (ROOTS / "service/root/complete.zsh").write_text(script)
    said = inside("service", "timeout 60 zsh ~/complete.zsh || true").stdout
    for line in ("sbx snapshot", "sbx image pull", "sbx run --memory", "sbxd --example-config"):
        assert f"got: {line}\n" in said


def test_the_unit_is_valid_and_confined():
    assert inside("service", "systemd-analyze verify sandboxer.service 2>&1").stdout == ""
    inside("service", "systemd-analyze security --offline=yes --threshold=50 sandboxer.service")
