"""The root helper; see api/model/helper_protocol.h."""

import contextlib
import errno
import os
import socket
import struct

from fake_host.monitor import Monitor
from fake_host.steps import Refusal

REQUEST, REPLY = struct.Struct("=I16sII"), struct.Struct("=ii")
OPERATIONS = (None, "START", "FIND", "KILL", "REAP", "READ_CERTIFICATE", "RESIZE", "TRIM")


class Helper:
    def __init__(self, host):
        self.host = host

    def serve(self, link):
        """Until the daemon has gone."""
        with link, contextlib.suppress(ConnectionError):
            while (message := socket.recv_fds(link, REQUEST.size, 2))[0]:
                with contextlib.ExitStack() as stack:
                    for fd in message[1]:
                        stack.callback(os.close, fd)
                    error, status, given = self.answer(*message[:2])
                    for fd in given:
                        stack.callback(os.close, fd)
                    socket.send_fds(link, [REPLY.pack(error, status)], given)

    def answer(self, request, fds):
        number, machine, _, _ = REQUEST.unpack(request)
        operation, machine = OPERATIONS[number], machine.decode().strip("\0")
        try:
            self.host.steps.take(f"helper {operation}", machine)
            with self.host.changed:
                return 0, *self.carry_out(operation, machine, fds)
        except Refusal as refusal:
            return refusal.code, 0, []

    def carry_out(self, operation, machine, fds):
        """Gives a wait status, and descriptors."""
        monitors = self.host.monitors
        if operation == "READ_CERTIFICATE":
            return 0, [os.open(next(self.host.data.glob("tls/*.leaf")), os.O_RDONLY)]
        if operation == "START":
            if machine in monitors:
                raise Refusal(errno.EEXIST)
            monitors[machine] = Monitor(self.host, machine, *map(os.dup, fds))
            (self.host.data / "monitors" / machine).touch()
        if machine not in monitors:
            raise Refusal(errno.ESRCH)
        if operation == "REAP":
            return self.reap(machine), []
        if operation == "KILL":
            monitors[machine].end()
        return 0, [os.dup(monitors[machine].pidfd)]

    def reap(self, machine):
        if self.host.monitors[machine].is_alive:
            raise Refusal(errno.EBUSY)
        (self.host.data / "monitors" / machine).unlink()
        return self.host.monitors.pop(machine).reap()
