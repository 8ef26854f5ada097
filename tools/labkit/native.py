"""The lab on a machine with virtualization: private namespaces around the command."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from typing import NoReturn

from . import linux
from .common import (
    CHECKOUT,
    OWN_FAILURE,
    STOP_SIGNALS,
    LabError,
    Options,
    find_program,
    relay_stop_signals,
)


def _exit_code(wait_status: int) -> int:
    code = os.waitstatus_to_exitcode(wait_status)
    return code if code >= 0 else 128 - code


def _exec_command(options: Options, state: str) -> NoReturn:
    for number in (*STOP_SIGNALS, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    environment = os.environ | {
        "SANDBOXER_LAB": "native",
        "LAB_OFFLINE": "" if options.uplink else "1",
        "LAB_STATE": state,
        "SANDBOXER_HOME": f"{state}/home",
    }
    environment.pop("SANDBOXER_URL", None)
    environment.pop("SANDBOXER_TOKEN", None)
    try:
        os.execvpe(options.command[0], options.command, environment)
    except OSError as error:
        print(f"lab: {options.command[0]}: {error.strerror}", file=sys.stderr)
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


def _be_init(options: Options, state: str, inside: int, go: int) -> int:
    """PID 1 of the lab. When it exits, the kernel ends every process that is left there."""
    linux.die_with_parent()
    linux.unshare(linux.CLONE_NEWNS | linux.CLONE_NEWNET)
    linux.mount("proc", "/proc", "proc")
    os.makedirs("/run/netns", exist_ok=True)
    linux.mount("tmpfs", "/run/netns", "tmpfs")
    if os.path.isdir("/run/systemd/system"):  # or daemons would ask this machine's for units
        linux.mount("tmpfs", "/run/systemd", "tmpfs")
    subprocess.run([find_program("ip", "iproute2"), "link", "set", "lo", "up"], check=True)
    os.chdir(CHECKOUT)
    os.write(inside, b".")
    os.read(go, 1)

    command = os.fork()
    if command == 0:
        _exec_command(options, state)
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _frame: os.kill(command, received))
    while True:
        pid, status = os.wait()
        if pid == command:
            return _exit_code(status)


def _start_uplink(init: int, cleanup: contextlib.ExitStack) -> None:
    ready, announce = os.pipe()
    uplink = subprocess.Popen(
        [
            find_program("slirp4netns", "slirp4netns"),
            *("--configure", "--disable-host-loopback", f"--ready-fd={announce}"),
            *("--netns-type=path", f"/proc/{init}/ns/net", "uplink"),
        ],
        pass_fds=[announce],
        preexec_fn=linux.die_with_parent,
        start_new_session=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    cleanup.callback(uplink.wait)
    cleanup.callback(uplink.kill)
    os.close(announce)
    if not os.read(ready, 1):
        raise LabError("slirp4netns could not give the lab an uplink")


def run(options: Options) -> int:
    with contextlib.ExitStack() as cleanup:
        state = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="lab.", dir="/var/tmp"))
        os.chmod(state, 0o755)
        is_inside, inside = os.pipe()
        go, let_go = os.pipe()
        init = linux.fork_into_new_pid_namespace()
        if init == 0:
            code = OWN_FAILURE
            try:
                code = _be_init(options, state, inside, go)
            except (LabError, OSError, subprocess.SubprocessError) as error:
                print(f"lab: {error}", file=sys.stderr)
            finally:
                os._exit(code)

        os.close(inside)
        relay_stop_signals(
            lambda number: os.kill(init, number),
            lambda: os.kill(init, signal.SIGKILL),
            options.grace,
        )
        if options.interactive:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        if os.read(is_inside, 1) and options.uplink:
            _start_uplink(init, cleanup)
        os.write(let_go, b".")
        status = os.waitpid(init, 0)[1]
        signal.setitimer(signal.ITIMER_REAL, 0)
        return _exit_code(status)
