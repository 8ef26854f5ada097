"""Terminals, detached commands, and what a sandbox reports of itself."""

import base64
import fcntl
import json
import os
import pty
import select
import signal
import subprocess
import termios
from concurrent.futures import ThreadPoolExecutor

import pytest
from clients.monitor import TIMEOUT
from harness.common import MIB, eventually
from harness.leftovers import daemon_pids
from harness.sandbox import Sandbox, output_of


@pytest.fixture(scope="module")
def box(shared_daemon):
    with Sandbox(shared_daemon) as sandbox:
        yield sandbox


class Terminal:
    """sbx on a terminal at which the test types."""

    def __init__(self, daemon, *arguments):
        self.keyboard, self.device = pty.openpty()
        self.resize(100, 30)
        self.modes, self.screen = termios.tcgetattr(self.device), b""
        self.process = daemon.popen(
            *arguments,
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.device),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.keyboard)
        os.close(self.device)

    def resize(self, columns, rows):
        termios.tcsetwinsize(self.device, (rows, columns))

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    def expect(self, text):
        while text.encode() not in self.screen:
            assert len(self.screen) < MIB
            assert select.select([self.keyboard], [], [], TIMEOUT)[0], (text, self.screen)
            self.screen += os.read(self.keyboard, 4096)
        self.screen = self.screen.partition(text.encode())[2]

    def expect_exit(self, status):
        assert self.process.wait(TIMEOUT) == status
        assert termios.tcgetattr(self.device) == self.modes


def has_exited(box, command):
    return box.call("GET", f"/commands/{command}")["exit"]


def test_a_terminal_has_its_size_and_gives_all_output_and_an_end_of_input(box):
    script = "stty size; echo $TERM >/dev/stderr; wc -c; trap '' HUP; sleep 99 & seq 5000"
    lines = box.sh(script, terminal={"rows": 50}, user="user", input="abc").split("\r\n")
    assert lines[0].replace("abc", "") == "50 80"
    assert lines[1:] == ["xterm-256color", "3", *map(str, range(1, 5001))]


def test_a_shell_takes_ctrl_c_and_a_new_size_and_runs_vi(box):
    with Terminal(box.daemon, "shell", box.id) as terminal:
        terminal.expect("# ")
        terminal.type("stty size; sh -c 'echo $((6 * 7)); exec sleep 999'\r")
        terminal.expect("30 100\r\n42")
        terminal.type("\x03")
        terminal.expect("# ")
        terminal.resize(120, 40)
        terminal.type("until stty size | grep 120; do :; done; vi /note\r")
        terminal.expect("40 120")
        terminal.expect("- /note")
        terminal.type("ityped in vi\x1b")
        terminal.expect("- /note [Modified]")
        terminal.type(":wq\r")
        terminal.expect("# ")
        terminal.type("exit 3\r")
        terminal.expect_exit(3)
    assert box.read("/note") == b"typed in vi\n"


def test_a_detached_command_is_listed_and_attached_from_an_offset(box):
    script = "echo first; read line; echo $line; echo oops >&2; exit 3"
    command = box.daemon.output("exec", "--detach", "--open-stdin", box.id, "sh", "-c", script)
    eventually(lambda: box.call("GET", f"/commands/{command}")["stdoutBytes"] == 6, "it has begun")
    listed = box.call("GET", "/commands")["commands"][-1]
    assert (listed["id"], listed["state"], listed["argv"]) == (
        command,
        "running",
        ["sh", "-c", script],
    )
    size = {"columns": 1, "rows": 1}
    assert "no terminal" in box.error(409, "POST", f"/commands/{command}/resize", size)["message"]

    result = box.daemon.sbx(
        "attach", box.id, command, "--stdout-offset", "3", input=b"second\n", status=3
    )
    assert (result.stdout, result.stderr) == (b"st\nsecond\n", b"oops\n")
    assert has_exited(box, command)["exitCode"] == 3


def test_output_that_was_dropped_is_reported_as_a_gap(box, repeats):
    command = box.start(f"head -c {MIB + 1000} /dev/zero")
    eventually(lambda: has_exited(box, command), "it has exited")
    events = box.call("GET", f"/commands/{command}/output", events=True, stdoutOffset=10)
    assert events[1] == {"type": "gap", "stream": "stdout", "offset": 10, "length": 990}
    assert output_of(events) == bytes(MIB)
    for _ in range(repeats(0, 1)):
        result = box.daemon.sbx("attach", box.id, command)
        assert result.stdout == bytes(MIB) and b"1000 bytes of stdout are missing" in result.stderr


def test_metrics_and_processes_follow_what_the_guest_does(box):
    before = box.call("GET", "/metrics")
    box.write("/ballast", bytes(MIB))
    command = box.start("exec sleep 12345", user="user")
    (process,) = eventually(
        lambda: [p for p in box.processes() if p["argv"] == ["sleep", "12345"]], "it runs"
    )
    assert (process["user"], process["uid"], process["parentPid"]) == ("user", 1000, 1)
    assert process["pid"] == box.call("GET", f"/commands/{command}")["pid"]
    assert process["threads"] == 1 and process["memoryBytes"] < 8 * MIB

    after = box.call("GET", "/metrics")
    for name in ("usedBytes", "writtenBytes"):
        assert after["disk"][name] >= before["disk"][name] + MIB
    assert 0 < after["memory"]["usedBytes"] < after["memory"]["totalBytes"] <= 512 * MIB
    assert after["cpu"]["count"] == 1 and before["cpu"]["busyMs"] < after["cpu"]["busyMs"]


@pytest.mark.full
def test_top_puts_the_busiest_first_and_kill_ends_it(box):
    command = box.start("while :; do :; done # \x1b[2J")
    lines = box.daemon.output("top", box.id).splitlines()
    assert [line.split()[0] for line in lines[:4]] == ["CPU", "Memory", "Disk", "Network"]
    assert lines[6].endswith(r"done # \x1b[2J")
    assert json.loads(box.daemon.output("top", "--json", box.id))["processes"][0]["pid"] == 1
    box.daemon.sbx("kill", "--signal", "usr1", box.id, command)
    eventually(lambda: has_exited(box, command), "it has exited")
    assert "exited 138" in box.daemon.output("commands", box.id).splitlines()[-1]


@pytest.mark.full
def test_a_terminal_can_be_left_and_attached_again(box):
    command = box.daemon.output("exec", "-d", "-t", box.id, "sh")
    with Terminal(box.daemon, "attach", box.id, command) as terminal:
        terminal.expect("# ")
        terminal.type("kept=$((6 * 7)); stty size\r")
        terminal.expect("30 100")
        terminal.type("~.")
        terminal.expect(f"sbx attach {box.id} {command}")
        terminal.expect_exit(0)
    with Terminal(box.daemon, "attach", box.id, command) as terminal:
        terminal.expect("30 100")
        terminal.type("exit $kept\r")
        terminal.expect_exit(42)


@pytest.mark.full
def test_an_unread_result_outlasts_later_commands_that_run_at_once(box):
    def run(digit):
        return box.sh(f"echo {digit}; exec head -c {MIB} /dev/zero", encoding="base64")

    unread, read = box.start("echo wanted"), box.start("echo seen")
    box.call("GET", f"/commands/{read}/output")
    with ThreadPoolExecutor(9) as pool:
        answers = [base64.b64decode(answer) for answer in pool.map(run, range(9))]
    assert answers == [b"%d\n" % digit + bytes(MIB) for digit in range(9)]
    box.error(404, "GET", f"/commands/{read}")
    assert box.call("GET", f"/commands/{unread}/output")["stdout"] == "wanted\n"


@pytest.mark.full
def test_no_output_is_lost_over_an_interrupt_a_crash_and_a_restart(box):
    daemon, seen = box.daemon, b""
    command = box.start("i=0; until [ -e /stop ]; do echo $((i += 1)); sleep 0.1; done")

    def crash_daemon(_):
        os.kill(daemon_pids(daemon)[1], signal.SIGKILL)

    for disturb, status in [
        (lambda process: process.send_signal(signal.SIGINT), 130),
        (crash_daemon, 125),
        (lambda _: daemon.down(), 125),
        (lambda _: box.write("/stop", b""), 0),
    ]:
        arguments = ["attach", box.id, command, "--stdout-offset", str(len(seen))]
        with daemon.popen(*arguments, stderr=subprocess.PIPE) as process:
            seen += process.stdout.readline()
            disturb(process)
            seen += process.stdout.read()
            assert process.wait(TIMEOUT) == status
            assert not status or f"--stdout-offset {len(seen)} " in process.stderr.read().decode()
        daemon.up()
    assert [int(line) for line in seen.split()] == list(range(1, len(seen.split()) + 1))


@pytest.mark.full
def test_vi_and_ctrl_c_under_tmux(box, folder):
    def tmux(*arguments):
        command = ["tmux", "-S", folder / "tmux", "-f", os.devnull, *arguments]
        return subprocess.check_output(command, env=box.daemon.environment, text=True)

    def type_and_see(keys, text):
        tmux("send-keys", *keys)
        eventually(lambda: text in tmux("capture-pane", "-p"), f"the screen shows {text}")

    tmux("new-session", "-d", "-x", "90", "-y", "25", box.daemon.program, "shell", box.id)
    try:
        type_and_see([], "#")
        type_and_see(["vi /edited; echo left $(echo vi)", "Enter"], "- /edited")
        type_and_see(["ityped in vi"], "typed in vi")
        type_and_see(["Escape"], "- /edited [Modified]")
        type_and_see([":wq", "Enter"], "left vi")
        type_and_see(["sh -c 'echo sleep $((6 * 7)); exec sleep 999'", "Enter"], "sleep 42")
        type_and_see(["C-c"], "^C")
        type_and_see(["echo status $?", "Enter"], "status 130")
    finally:
        tmux("kill-server")
    assert box.read("/edited") == b"typed in vi\n"
