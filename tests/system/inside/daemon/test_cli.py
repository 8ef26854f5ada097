"""sbx, against a daemon that runs natively on the lab's KVM."""

import json
import os
import signal
import subprocess
import time

import pytest
from clients.monitor import BUILD, TIMEOUT
from harness.common import MIB, eventually

KERNEL = (BUILD / "guest-kernel/version").read_text().strip()


def test_run_passes_on_input_output_and_status(daemon):
    script = "uname -r; tr a-z A-Z; echo oops >&2; exit 7"
    result = daemon.sbx("run", "--", "sh", "-c", script, input=b"hello\n", status=7)
    assert result.stdout.decode() == f"{KERNEL}\nHELLO\n"
    assert result.stderr.endswith(b"oops\n")


def test_bytes_pass_unchanged_in_streams_and_arguments(daemon, sandbox, repeats):
    data = os.urandom(repeats(4, 16) * MIB)
    assert daemon.sbx("exec", sandbox, "--", "cat", input=data).stdout == data
    arguments = [b"\xff\xfe", b"", b"a b\n$HOME", "é".encode(), b"--help"]
    echoed = daemon.sbx("exec", sandbox, "printf", "%s|", *arguments).stdout
    assert echoed == b"|".join(arguments) + b"|"


def test_input_that_the_command_does_not_read_is_no_error(daemon, sandbox):
    assert daemon.output("exec", sandbox, "head", "-c", "3", input=b"y" * 8 * MIB) == "yyy"
    with daemon.popen("exec", sandbox, "echo", "done", stdin=subprocess.PIPE) as process:
        assert process.wait(TIMEOUT) == 0  # with its input still open


def test_exit_statuses_are_those_of_a_shell(daemon, sandbox):
    assert b"nope: command not found" in daemon.sbx("exec", sandbox, "nope", status=127).stderr
    assert b"Permission denied" in daemon.sbx("exec", sandbox, "/etc/passwd", status=126).stderr
    daemon.sbx("exec", sandbox, "sh", "-c", "kill -TERM $$", status=143)
    daemon.sbx("exec", "--timeout", "500ms", sandbox, "sleep", "1000", status=124)
    assert b"no sandbox missing" in daemon.sbx("exec", "missing", "true", status=125).stderr


def test_an_interrupt_reaches_the_command(daemon, sandbox):
    script = "trap 'echo caught; exit 5' INT; echo ready; while sleep 1; do :; done"
    with daemon.popen("exec", sandbox, "sh", "-c", script) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait(TIMEOUT)) == (b"caught\n", 5)


def test_a_reader_that_leaves_ends_the_command(daemon, sandbox):
    with daemon.popen("exec", sandbox, "yes") as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(TIMEOUT) == 141
    eventually(lambda: not daemon.sh(sandbox, "pidof yes || true"), "the command has ended")


def test_a_sandbox_that_dies_under_a_command_is_an_error(daemon):
    result = daemon.sbx("run", "poweroff", "-f", status=125)
    assert b"the sandbox stopped" in result.stderr


def test_a_killed_run_takes_its_sandbox_with_it(daemon):
    with daemon.popen("run", "sh", "-c", "echo ready; sleep 1000") as process:
        process.stdout.readline()
        assert len(daemon.sandboxes()) == 1
        process.kill()
    eventually(lambda: not daemon.sandboxes(), "the sandbox is deleted")


def test_new_exec_ls_and_rm(daemon):
    sandbox = daemon.output("new", "--name", "web", "-e", "A=from new", "--memory", "0.5GiB")
    daemon.sh("web", "echo kept >/file")
    script = 'cat /file; hostname; echo "$A $B"; pwd; id -un'
    options = ["-e", "B=and exec", "-w", "/tmp", "--user=user"]
    lines = daemon.output("exec", sandbox, *options, "--", "sh", "-c", script).splitlines()
    assert lines == ["kept", "web", "from new and exec", "/tmp", "user"]
    assert abs(int(daemon.sh("web", "date +%s")) - time.time()) < 5

    assert daemon.output("ls").splitlines()[1].split()[:4] == [sandbox, "web", "running", "base"]
    assert json.loads(daemon.output("ls", "--json")) == daemon.sandboxes()
    assert b"exists already" in daemon.sbx("new", "--name", "web", status=1).stderr
    assert b"no sandbox other" in daemon.sbx("rm", "other", "web", status=1).stderr
    assert daemon.output("ls", "--json") == "[]"


def test_a_refusal_names_the_command_that_helps(daemon):
    box = daemon.output("new")
    assert b"sbx image build desktop" in daemon.sbx("desktop", box, status=1).stderr
    assert b"sbx image build code" in daemon.sbx("execute", "/dev/null", status=1).stderr
    daemon.sbx("pause", box)
    assert b"sbx resume" in daemon.sbx("exec", box, "true", status=125).stderr


def test_url_and_token_name_another_daemon(daemon, sandbox, monkeypatch):
    url, key = json.loads(daemon.output("up", "--json"))["url"], daemon.key
    monkeypatch.setitem(daemon.environment, "SANDBOXER_HOME", "/nonexistent")
    monkeypatch.setitem(daemon.environment, "SANDBOXER_URL", url + "/")
    monkeypatch.setitem(daemon.environment, "SANDBOXER_TOKEN", key)
    assert sandbox in daemon.output("ls")
    monkeypatch.setitem(daemon.environment, "SANDBOXER_TOKEN", "sbx_wrong")
    assert b"valid key" in daemon.sbx("ls", status=1).stderr
    monkeypatch.undo()


@pytest.mark.long
def test_the_self_test_boots_restores_and_reports(daemon):
    report = json.loads(daemon.output("doctor", "--self-test", "--json"))
    checks = {check["name"]: check for check in report["checks"]}
    assert report["ok"] and KERNEL in checks["guest files"]["detail"]
    for name in ("kvm", "io_uring", "boot", "restore", "storage"):
        assert checks[name]["status"] == "ok"
