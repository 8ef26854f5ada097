"""make install and uninstall, in a DESTDIR. tests/install/ runs what is installed."""

import os
import re
import subprocess

import pytest
from clients.monitor import BUILD


def run(*command, **options):
    return subprocess.check_output(command, text=True, timeout=600, **options)


def make(target, root):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("MAKE")}
    run("make", "-C", BUILD.parent, target, f"DESTDIR={root}", "PREFIX=/opt/x", env=environment)


def files_in(root):
    return {str(p.relative_to(root)) for p in root.rglob("*") if p.is_symlink() or p.is_file()}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    root = tmp_path_factory.mktemp("a root")
    make("install", root)
    yield root / "opt/x"
    make("uninstall", root)
    assert files_in(root) == set()


def test_the_programs_find_their_kit(prefix):
    environment = os.environ | {"SANDBOXER_HOME": str(prefix / "none")}
    report = subprocess.run([prefix / "bin/sbx", "doctor"], env=environment, capture_output=True)
    assert re.search(rb"^ok +guest files", report.stdout, re.M)
    unit = (prefix / "lib/systemd/system/sandboxer.service").read_text()
    assert "ExecStart=/opt/x/bin/sbxd --system" in unit


@pytest.mark.parametrize("page", ["man1/sbx.1", "man1/sbx-vmm.1", "man8/sbxd.8"])
def test_a_manual_page_has_every_flag_of_the_help(prefix, page):
    program = prefix / "bin" / page[5:-2]
    commands = ["up", "exec", "key"] if program.name == "sbx" else []
    usage = run(program, "--help") + "".join(run(program, c, "--help") for c in commands)
    flags = set(re.findall(r"^ {2,6}(?:-\w, )?(--[\w-]+)", usage, re.M))
    text = (prefix / "share/man" / page).read_text().replace(r"\-", "-")
    assert flags and flags <= set(re.findall(r"\\fB(--[\w-]+)", text))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("sbx sn", "snapshot"),
        ("sbx image p", "pull"),
        ("sbx snapshot uns", "unshare"),
        ("sbx help rem", "remote"),
        ("sbx dashboard l", "ls"),
        ("sbx run --env-f", "--env-file"),
        ("sbx run --mem", "--memory"),
        ("sbx run -- ls --mem", ""),
        ("sbx image pull p", ""),
        ("sbxd --conf", "--config"),
    ],
)
def test_bash_completes(prefix, typed, offered):
    script = """. "$0/$1"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); "_$1"; echo ${COMPREPLY[*]}"""
    folder = prefix / "share/bash-completion/completions"
    assert run("bash", "-c", script, folder, *typed.split()).strip() == offered


@pytest.mark.full
def test_only_our_own_files_are_replaced_and_removed(tmp_path):
    make("install", tmp_path)
    config, lib = tmp_path / "etc/sandboxer/sandboxer.conf", tmp_path / "opt/x/lib/sandboxer"
    config.write_text("pool = 2\n")
    (tmp_path / "opt/x/bin/other").touch()
    (lib / "outdated").touch()
    listed = [*(lib / "installed-files").read_text().splitlines(), "lib/sandboxer/outdated"]
    (lib / "installed-files").write_text("".join(f"{name}\n" for name in sorted(listed)))

    with (lib / "kit/vmlinuz").open() as in_use:
        make("install", tmp_path)
        assert os.fstat(in_use.fileno()).st_nlink == 0
    assert not (lib / "outdated").exists()

    make("uninstall", tmp_path)
    assert files_in(tmp_path) == {"etc/sandboxer/sandboxer.conf", "opt/x/bin/other"}
    assert config.read_text() == "pool = 2\n"
