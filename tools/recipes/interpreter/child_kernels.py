"""Jupyter kernels that hand their code to one lasting child: bash, or Node."""

import codecs
import contextlib
import json
import os
import select
import shlex
import signal
import subprocess
import tempfile
import types
from typing import Any, ClassVar

from ipykernel.kernelbase import Kernel

HERE = os.path.dirname(__file__)


class ChildKernel(Kernel):
    """The child answers on a pipe of its own, with lines of JSON. The last has its "count"."""

    implementation, implementation_version, banner = "sandboxer", "1", ""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.changes: dict[str, Any] = {}
        self.answers, self.childs_end = os.pipe()
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # or the child's programs may ignore it too
        self.child = self.start_child()
        os.close(self.childs_end)
        assert self.child.stdout and self.child.stderr
        self.streams = {self.child.stdout.fileno(): "stdout", self.child.stderr.fileno(): "stderr"}
        self.decoders = {
            fd: codecs.getincrementaldecoder("utf-8")("replace") for fd in self.streams
        }
        self.exit_fd = os.pidfd_open(self.child.pid)

    def spawn(self, argv: list[str], *other_fds: int) -> subprocess.Popen[bytes]:
        pipe = subprocess.PIPE
        return subprocess.Popen(
            argv, stdin=pipe, stdout=pipe, stderr=pipe, pass_fds=[self.childs_end, *other_fds]
        )

    def tell(self, line: str) -> None:
        assert self.child.stdin
        self.child.stdin.write(f"{line}\n".encode(errors="surrogateescape"))
        self.child.stdin.flush()

    def start_child(self) -> subprocess.Popen[bytes]:
        raise NotImplementedError

    def begin(self, code: str) -> None:
        raise NotImplementedError

    def on_interrupt(self, number: int, frame: types.FrameType | None) -> None:
        """The child has had the signal too, as one of the process group."""

    def init_metadata(self, parent: dict[str, Any]) -> Any:
        self.changes = parent["metadata"]
        return super().init_metadata(parent)

    def publish(self, kind: str, content: dict[str, Any]) -> None:
        self.send_response(self.iopub_socket, kind, content)

    def pass_output_on(self, is_wanted: bool = True) -> None:
        for fd in select.select(self.streams, [], [], 0)[0]:
            if not (data := os.read(fd, 1 << 20)):
                del self.streams[fd]
            elif is_wanted:
                self.publish(
                    "stream", {"name": self.streams[fd], "text": self.decoders[fd].decode(data)}
                )

    def await_ending(self, is_wanted: bool = True) -> dict[str, Any]:
        received = b""
        while True:
            ready = select.select([*self.streams, self.answers, self.exit_fd], [], [])[0]
            self.pass_output_on(is_wanted)
            if self.exit_fd in ready:
                self.iopub_socket.io_thread.stop()
                os._exit(1)
            if self.answers not in ready:
                continue
            *lines, received = (received + os.read(self.answers, 1 << 20)).split(b"\n")
            for answer in map(json.loads, lines):
                if "shown" in answer:
                    self.publish("display_data", {"data": answer["shown"], "metadata": {}})
                elif answer["count"] == self.execution_count:
                    self.pass_output_on(is_wanted)
                    return dict(answer)

    def do_execute(self, code: str, *arguments: Any, **options: Any) -> dict[str, Any]:
        signal.signal(signal.SIGINT, self.on_interrupt)
        with contextlib.suppress(BrokenPipeError):
            self.begin(code)
        ending = self.await_ending()
        reply = {"execution_count": self.execution_count}
        if error := self.error_of(ending):
            self.publish("error", error)
            return reply | error | {"status": "error"}
        if value := ending.get("value"):
            self.publish("execute_result", reply | {"data": value, "metadata": {}})
        return reply | {"status": "ok", "payload": [], "user_expressions": {}}

    def error_of(self, ending: dict[str, Any]) -> dict[str, Any] | None:
        return ending.get("error")


class JavaScriptKernel(ChildKernel):
    language_info: ClassVar[dict[str, str]] = {"name": "javascript"}

    def start_child(self) -> subprocess.Popen[bytes]:
        interrupts, self.interrupter = os.pipe()
        argv = ["node", f"{HERE}/node_runner.cjs", str(self.childs_end), str(interrupts)]
        return self.spawn(argv, interrupts)

    def begin(self, code: str) -> None:
        request = {
            "code": code,
            "count": self.execution_count,
            "language": self.language_info["name"],
        }
        self.tell(json.dumps(request | self.changes))

    def on_interrupt(self, number: int, frame: types.FrameType | None) -> None:
        os.write(self.interrupter, b".")


class TypeScriptKernel(JavaScriptKernel):
    language_info: ClassVar[dict[str, str]] = {"name": "typescript"}


class BashKernel(ChildKernel):
    """Only an interactive shell gets back to its prompt from an interruption."""

    language_info: ClassVar[dict[str, str]] = {"name": "bash"}

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.script = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as the kernel does
        answer = """{"count": %d, "status": %d, "line": %d}\\n"""
        report = f'printf \'{answer}\' "$_count" $? "$_line" >&{self.childs_end}'
        note_line = '[ -z "${BASH_SOURCE-}" ] || _line=$LINENO'
        self.tell(
            f"PS1= PS2= _count=0 _line=0 PROMPT_COMMAND={shlex.quote(report)}; "
            f"unset HISTFILE; set +o history +H; trap {shlex.quote(note_line)} ERR"
        )
        self.await_ending(is_wanted=False)

    def start_child(self) -> subprocess.Popen[bytes]:
        return self.spawn(["bash", "--norc", "--noediting", "+m", "-i"])

    def begin(self, code: str) -> None:
        def assignments(variables: dict[str, str | None]) -> list[str]:
            usable = {k: v for k, v in variables.items() if k.isidentifier() and k.isascii()}
            return [k if v is None else f"{k}={shlex.quote(v)}" for k, v in usable.items()]

        self.script.truncate(0)
        os.pwrite(self.script.fileno(), code.encode(), 0)
        steps = [
            f"{'export' if '=' in each else 'unset'} {each}"
            for each in assignments(self.changes.get("variables", {}))
        ]
        steps += ["RANDOM=$SRANDOM"] * bool(self.changes.get("isCopy"))
        own = " ".join(assignments(self.changes.get("ownVariables", {})))
        path = f"/proc/{os.getpid()}/fd/{self.script.fileno()}"
        self.tell(
            "; ".join(
                [
                    *steps,
                    f"_count={self.execution_count} _line=0",
                    f"{own} source {path} </dev/null",
                ]
            )
        )

    def error_of(self, ending: dict[str, Any]) -> dict[str, Any] | None:
        place = f" at line {ending['line']}" if ending["line"] else ""
        traceback = [f"Exit status {ending['status']}{place}"]
        error = {"ename": "ExitStatus", "evalue": str(ending["status"]), "traceback": traceback}
        return error if ending["status"] else None
