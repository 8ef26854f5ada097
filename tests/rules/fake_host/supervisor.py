"""Runs the daemon as sbxd's root process does: it keeps the listeners, and starts it again."""

import os
import re
import signal
import socket
import subprocess

from fake_host.steps import PATIENCE

FOLDERS = ("db", "run", "monitors", "pool")
POOL_FOLDERS = ("sandboxes", "snapshots", "templates", "images", "volumes", "kernels", "kit")
POOL_FOLDERS += ("transit",)
# Without address randomisation, since gcc 12's sanitizers cannot cope with that of newer kernels.
UNPRIVILEGED = ["setpriv", "--no-new-privs", "--bounding-set=-all", "--pdeathsig=KILL"]
UNPRIVILEGED += ["setarch", "-R"]

# ASan says this at the first fiber, even though each switch is announced to it.
FIBER_NOTICE = re.compile(r"==\d+==WARNING: ASan doesn't fully support makecontext/swapcontext.*\n")


class Supervisor:
    def __init__(self, host, program, home, ports):
        self.host, self.program, self.home, self.ports = host, program, home, ports
        self.process, self.thread, self.killed = None, None, []
        self.reports = home.parent / f"{home.name}-sanitizer"
        for folder in (*FOLDERS, *(f"pool/{name}" for name in POOL_FOLDERS)):
            (host.data / folder).mkdir(parents=True, exist_ok=True)

    @property
    def is_running(self):
        return bool(self.thread and self.thread.is_alive())

    def start(self, flags, environment):
        listeners = [socket.create_server(("127.0.0.1", port), backlog=512) for port in self.ports]
        addresses = [f"127.0.0.1:{port}" for port in self.ports]
        for each in listeners:
            each.setblocking(False)
        command = [*UNPRIVILEGED, self.program, "--home", self.home]
        command += ["--listen", addresses[0], "--https", addresses[1], *flags]
        options = f"log_path={self.reports}"
        environment = environment | {f"{name}SAN_OPTIONS": options for name in ("A", "UB", "T")}
        (self.home / "endpoint").write_text(f"http://{addresses[0]}\n")
        self.thread = self.host.spawn(self.keep_running, command, environment, listeners)

    def keep_running(self, command, environment, listeners):
        try:
            while self.run_once(command, environment, listeners) in self.killed:
                pass
        finally:
            for each in listeners:
                each.close()

    def run_once(self, command, environment, listeners):
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        fds = [each.fileno() for each in (theirs, self.host.net.daemons_end, *listeners)]
        with theirs, open(self.home / "daemon.log", "a") as log:
            self.process = subprocess.Popen(
                command,
                cwd=self.host.data,
                env=environment | {"FAKE_HOST_SOCKETS": " ".join(map(str, fds))},
                pass_fds=fds,
                stdin=subprocess.DEVNULL,
                stderr=log,
                umask=0o077,
            )
        self.host.helper.serve(ours)
        self.process.wait()
        return self.process

    def crash(self):
        """kill -9. Requests wait for the next daemon."""
        self.killed.append(process := self.process)
        process.kill()
        process.wait()

    def stop(self, how=signal.SIGTERM):
        """Gives the exit status."""
        self.process.send_signal(how)
        self.thread.join(PATIENCE)
        if self.is_running:
            self.host.faults.append("the daemon did not stop")
            self.process.kill()
            self.thread.join()
        return self.process.returncode

    def take_sanitizer_reports(self):
        paths = list(self.reports.parent.glob(f"{self.reports.name}.*"))
        reports = [FIBER_NOTICE.sub("", path.read_text()) for path in paths]
        for path in paths:
            os.unlink(path)
        return [report for report in reports if report]
