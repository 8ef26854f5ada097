"""A connection to an agent (docs/internals/guest-agent.md), after the monitor's greeting."""

import os
import struct
from collections import defaultdict

from clients.agent import DATA_MAX, TAGS, Type, encode, number

from fake_host import relays, shell
from fake_host.steps import Refusal

NOT_FOUND = 2
OK = encode(Type.OK)
TAKE_BYTES = (Type.WRITE_FILE, Type.SCRUB, Type.PRELOAD)
TAG_NAMES = dict(enumerate(TAGS, 1))


class Impostor(Exception):
    """From a hook: the agent answers with these bytes instead."""


def variables(pairs):
    return dict(pair.decode().split("=", 1) for pair in pairs)


class Agent:
    def __init__(self, monitor, connection):
        self.monitor, self.host, self.connection = monitor, monitor.host, connection

    @property
    def memory(self):
        return self.monitor.guest.memory

    def serve(self):
        with self.connection.makefile("rb") as self.reader:
            self.reader.readline()
            self.connection.sendall(b"OK 1\n")
            try:
                while True:
                    self.serve_request(*self.receive())
            except Refusal as refusal:
                reason = NOT_FOUND if refusal.code == NOT_FOUND else 0
                self.connection.sendall(encode(Type.ERROR, message=str(refusal), reason=reason))
            except Impostor as impostor:
                self.connection.sendall(*impostor.args)
                self.reader.read()
            except shell.Halt as halt:
                self.monitor.end(halt.exit_code)

    def receive(self):
        """Gives the type, and the list of values for each tag."""
        if len(header := self.reader.read(8)) < 8:
            raise ConnectionResetError
        _, kind, _, size = struct.unpack("<BBHI", header)
        payload, fields, at = self.reader.read(size), defaultdict(list), 0
        while at < size:
            tag, length = struct.unpack_from("<HI", payload, at)
            fields[TAG_NAMES.get(tag)].append(payload[at + 6 : at + 6 + length])
            at += 6 + length
        return Type(kind), fields

    def wait_until(self, condition):
        """With the lock held. A paused guest does nothing."""
        monitor = self.monitor
        self.host.changed.wait_for(
            lambda: not monitor.is_alive or (monitor.state == "running" and condition())
        )
        if not monitor.is_alive:
            raise ConnectionResetError

    def serve_request(self, kind, fields):
        self.host.steps.take(f"agent {kind.name}", self.monitor.machine)
        while kind in TAKE_BYTES and not (more := self.receive()[1])["end"]:
            fields["data"] += more["data"]
        if kind == Type.CONNECT:
            relays.tunnel(self, number(*fields["port"]))
            return
        if argv := self.host.stand_in_for([each.decode() for each in fields["arg"]]):
            relays.command(self, argv, b"".join(fields["data"]))
            return
        is_command = kind in (Type.EXEC, Type.EXEC_TERMINAL)
        with self.host.changed:
            self.wait_until(lambda: not (is_command and self.memory["is_frozen"]))
            answer = self.carry_out(kind, fields)
            self.host.changed.notify_all()
        self.connection.sendall(answer + OK)
        if kind == Type.ATTACH or (is_command and not any(map(number, fields["detach"]))):
            self.follow(self.find(fields), sum(map(number, fields["stdout_offset"])))

    def carry_out(self, kind, fields):
        """Gives the frames that come before the OK."""
        guest = self.monitor.guest
        match kind:
            case Type.START:
                self.start(fields)
            case Type.FREEZE | Type.THAW:
                self.memory["is_frozen"] = kind == Type.FREEZE
            case Type.SYNC:
                guest.sync()
            case Type.EXEC | Type.EXEC_TERMINAL:
                self.execute(fields)
            case Type.ATTACH | Type.RESIZE:
                self.find(fields)
            case Type.SIGNAL:
                if (command := self.find(fields))["exit_code"] is None:
                    signal = number(*fields["signal"])
                    command |= {"exit_code": 128 + signal, "signal": signal}
            case Type.WRITE_FILE:
                guest.files[os.fsdecode(*fields["path"])] = b"".join(fields["data"]).decode(
                    "latin1"
                )
            case Type.READ_FILE:
                if (text := guest.files.get(fields["path"][0].decode())) is None:
                    raise Refusal(NOT_FOUND)
                text = text[sum(map(number, fields["offset"])) :]
                text = text[: sum(map(number, fields["length"])) or None]
                pieces = (text[at : at + DATA_MAX] for at in range(0, len(text), DATA_MAX))
                return b"".join(encode(Type.BYTES, data=each.encode("latin1")) for each in pieces)
            case Type.LIST_COMMANDS:
                return b"".join(
                    encode(Type.ITEM, id=name, arg=command["argv"], pid=1)
                    for name, command in self.memory["commands"].items()
                    if command["exit_code"] is None
                )
            case Type.PRELOAD:
                self.memory["preloaded"] = list(struct.iter_unpack("<QQ", b"".join(fields["data"])))
            case Type.GROW_DISK:
                self.memory["grown_to"] = number(*fields["size"])
            case Type.ACTIVITY:
                busy = any(each["exit_code"] is None for each in self.memory["commands"].values())
                return encode(Type.ITEM, busy=int(busy), cpu_ms=self.monitor.cpu_ms)
            case Type.PING | Type.AUTHORIZE_KEY | Type.SCRUB | Type.RELEASE_VOLUMES:
                pass
            case _:
                raise Refusal(text=f"a fake agent has no {kind.name}")
        return b""

    def start(self, fields):
        files = self.monitor.guest.files
        for path in self.memory["secret_files"]:
            del files[path]
        secrets = dict(each.decode("latin1").split("\0", 1) for each in fields["secret_file"])
        files |= secrets
        self.memory.update(
            hostname=fields["hostname"][0].decode(),
            env=variables(fields["env"]),
            secret_files=list(secrets),
            is_frozen=False,
        )

    def execute(self, fields):
        if not self.memory["hostname"]:
            raise Refusal(text="no command runs before the start message")
        for name in ("user", "cwd"):
            if fields[name] and fields[name][0].endswith(b"missing"):
                raise Refusal(text=f'"{name}" cannot be {fields[name][0].decode()}')
        argv = [each.decode() for each in fields["arg"]]
        output, code = shell.run(self.monitor.guest, argv, variables(fields["env"]))
        command = {"argv": argv, "output": output, "exit_code": code, "signal": 0}
        self.memory["commands"][fields["id"][0].decode()] = command

    def find(self, fields):
        if not (command := self.memory["commands"].get(fields["id"][0].decode())):
            raise Refusal(NOT_FOUND)
        return command

    def follow(self, command, offset):
        output = command["output"].encode()
        for at in range(offset, len(output), DATA_MAX):
            piece = output[at : at + DATA_MAX]
            self.connection.sendall(encode(Type.OUTPUT, stream=1, offset=at, data=piece))
        with self.host.changed:
            self.wait_until(lambda: command["exit_code"] is not None)
        ending = {name: command[name] for name in ("exit_code", "signal")}
        self.connection.sendall(encode(Type.EXIT, **ending))
