"""A monitor's control API (docs/reference/monitor.md), beside a process that only waits to exit."""

import contextlib
import json
import os
import re
import socket
import struct
import subprocess
from functools import partial

from fake_host.agent import Agent
from fake_host.guest import Guest
from fake_host.steps import PATIENCE, Refusal

API_PORT = 1026


def read_request(connection):
    """Gives the method and route, the body, and the descriptors by name."""
    data, fds, _, _ = socket.recv_fds(connection, 65536, 64, socket.MSG_CMSG_CLOEXEC)
    if not data:
        raise ConnectionResetError
    head, _, body = data.decode().partition("\r\n\r\n")
    names = re.findall(r"Sbx-Descriptors: (\S+)", head)
    named = dict(zip(names[0].split(",") if names else [], fds, strict=True))
    return head.partition(" HTTP/")[0], json.loads(body or "{}"), named


class Monitor:
    def __init__(self, host, machine, listener, console):
        self.host, self.machine = host, machine
        self.state, self.guest, self.tap, self.cpus = "new", None, None, 1
        self.fds, self.sockets = {"console": console}, set()
        self.limits, self.counters, self.cpu_ms = {}, {"devices": []}, 0
        self.process = subprocess.Popen(
            ["sh", "-c", "read code; exit $code"], stdin=subprocess.PIPE
        )
        self.pidfd = os.pidfd_open(self.process.pid)
        self.listen(listener, self.serve)

    @property
    def is_alive(self):
        return self.state != "ended"

    def end(self, exit_code=None):
        """By SIGKILL, unless it is given a code."""
        with self.host.changed:
            if not self.is_alive:
                return
            self.state = "ended"
            for each in self.sockets:
                with contextlib.suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)
            for fd in self.fds.values():
                os.close(fd)
            if exit_code is None:
                self.process.kill()
            self.process.communicate(None if exit_code is None else b"%d\n" % exit_code)
            self.host.changed.notify_all()

    def reap(self):
        os.close(self.pidfd)
        code = self.process.returncode
        return -code if code < 0 else code << 8

    def log_reads(self, *ranges):
        """As if the guest had read these offsets and lengths of its disk."""
        os.write(self.fds["read-log"], b"".join(struct.pack("<QQ", *each) for each in ranges))

    def dial_api(self):
        """As the guest does. None if it has no way to."""
        if "vsock-dialer" not in self.fds:
            return None
        with socket.socket(fileno=os.dup(self.fds["vsock-dialer"])) as dialer:
            dialer.settimeout(PATIENCE)
            dialer.send(struct.pack("=II", API_PORT, 0))
            connection = socket.socket(fileno=socket.recv_fds(dialer, 8, 1)[1][0])
        connection.settimeout(PATIENCE)
        return connection

    @contextlib.contextmanager
    def owning(self, connection):
        """It ends with the monitor."""
        with connection:
            with self.host.changed:
                if not self.is_alive:
                    raise ConnectionResetError
                self.sockets.add(connection)
            try:
                yield
            finally:
                with self.host.changed:
                    self.sockets.remove(connection)

    def listen(self, fd, on_connection):
        def accept(listener):
            listener.setblocking(True)
            with self.owning(listener):
                while self.is_alive:
                    with contextlib.suppress(OSError):
                        on_connection(listener.accept()[0])

        self.host.spawn(accept, socket.socket(fileno=fd))

    def serve_agent(self, connection):
        with self.owning(connection):
            Agent(self, connection).serve()

    def serve(self, connection):
        """One at a time, so that a dead daemon's last request comes before the next one's first."""
        with self.owning(connection):
            self.answer(connection)

    def answer(self, connection):
        request, body, fds = read_request(connection)
        try:
            self.host.steps.take(f"monitor {request}", self.machine)
            with self.host.changed:
                if not self.is_alive:
                    return
                status, answer = 200, self.carry_out(request, body, fds) or {}
        except Refusal as refusal:
            status, answer = 400, {"fault_message": str(refusal), "errno": refusal.code}
        finally:
            for fd in fds.values():
                os.close(fd)
        text = json.dumps(answer)
        connection.sendall(
            f"HTTP/1.1 {status} \r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()
        )

    def require(self, *states):
        if self.state not in states:
            raise Refusal(text=f"the VM is {self.state}")

    def carry_out(self, request, body, fds):
        match request.split():
            case "GET", route:
                return self.counters if route == "/counters" else {}
            case "PATCH", "/vm":
                self.require("running", "paused")
                self.set_state("paused" if body["state"] == "Paused" else "running")
            case "PUT", "/actions":
                self.require("new")
                self.guest = Guest(self.fds["drive:root"], self.cpus)
                self.set_state("running")
            case "PUT", "/snapshot/load":
                self.load(fds, body["resume_vm"])
            case "PUT", "/snapshot/create":
                self.require("paused")
                is_layer = body["snapshot_type"] == "Layer"
                self.guest.save(fds["snapshot"], fds["memory"], is_layer, self.limits)
            case "PUT", "/snapshot/working-set" | "/trace" | "/affinity":
                pass
            case "PUT", "/snapshot/draft" | "/drives/root/changes":
                self.require("running", "paused")
            case method, _:
                self.require(*(["new"] if method == "PUT" else ["running", "paused"]))
                self.limits |= {name: body[name] for name in body if name.endswith("rate_limiter")}
                self.cpus = body.get("vcpu_count", self.cpus)
                self.keep(fds)
        return None

    def load(self, fds, resume):
        self.require("new")
        self.keep(fds)
        self.guest = guest = Guest(self.fds["drive:root"], self.cpus)
        try:
            self.limits = guest.restore(self.fds)
        except (ValueError, KeyError) as error:
            self.guest = None
            raise Refusal(text="the snapshot is damaged") from error
        if not guest.fits_its_disk():
            self.host.faults.append(f"{self.machine} got memory that belongs to another disk")
        self.set_state("running" if resume else "paused")

    def keep(self, fds):
        if "net:eth0" in fds:
            self.tap = os.pread(fds["net:eth0"], 8, 0)
        if "vsock" in fds:
            self.listen(fds.pop("vsock"), partial(self.host.spawn, self.serve_agent))
        while fds:
            name, fd = fds.popitem()
            if name in self.fds:
                os.close(self.fds[name])
            self.fds[name] = fd

    def set_state(self, state):
        self.state = state
        self.host.check_policy(self.machine)
        self.host.changed.notify_all()
