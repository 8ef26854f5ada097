"""A context: one kernel, which runs one piece of code at a time and outlasts interruptions."""

import re
import select
import signal
import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import zmq
from kernel import OWN_LANGUAGES, Kernel
from kernel import Refusal as Refusal

GRACE_SECONDS, REPEAT_SECONDS = 10, 2
TEXT_PIECE = 1 << 16
FORMS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "application/javascript": "javascript",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/vnd.sandboxer.table+json": "data",
    "application/vnd.sandboxer.chart+json": "chart",
}
COLOURS = re.compile(r"\x1b\[[0-9;]*m")
WARM_UP = "import numpy, pandas, matplotlib.pyplot, PIL.Image; del numpy, pandas, matplotlib, PIL"

Send = Callable[[dict[str, Any]], None]


def as_text(value: object) -> str:
    return str(value).replace("\0", "\ufffd")


def to_result(bundle: dict[str, Any], is_main: bool) -> dict[str, Any]:
    result: dict[str, Any] = {"main": is_main}
    for kind, value in bundle.items():
        form = FORMS.get(kind, "")
        if form == "json" or (form in ("data", "chart") and isinstance(value, dict)):
            result[form] = value
        elif form in ("png", "jpeg", "pdf") and isinstance(value, str):
            result[form] = "".join(as_text(value).split())
        elif form not in ("", "data", "chart") and isinstance(value, str):
            result[form] = as_text(value)
        else:
            result.setdefault("extra", {})[as_text(kind)] = value
    return result


def to_error(name: str, value: str, traceback: str = "") -> dict[str, str]:
    parts = {"name": name, "value": value, "traceback": COLOURS.sub("", traceback)}
    return {key: as_text(text)[: 1 << 18] for key, text in parts.items()}


def pass_on(kind: str, content: dict[str, Any], send: Send) -> None:
    if kind == "stream":
        stream, text = "stderr" if content["name"] == "stderr" else "stdout", content["text"]
        for start in range(0, len(text), TEXT_PIECE):
            send({stream: text[start : start + TEXT_PIECE]})
    elif kind in ("execute_result", "display_data", "update_display_data"):
        send({"results": [to_result(content["data"], kind == "execute_result")]})


class Context:
    def __init__(self, id: str, language: str, folder: str) -> None:
        self.id, self.language, self.folder = id, language, folder
        self.lock = threading.Lock()
        self.kernel: Kernel | None = None
        self.count = 0
        self.variables: dict[str, str] = {}
        self.machine = ""
        self.interrupted_at: float | None = None

    def describe(self) -> dict[str, Any]:
        return {"id": self.id, "language": self.language, "cwd": self.folder}

    def start(self, variables: dict[str, str]) -> Kernel:
        if self.kernel and self.kernel.process.poll() is not None:
            self.close()
        if not self.kernel:
            self.kernel = Kernel(self.language, self.folder, variables)
            self.count, self.variables = 0, variables
        return self.kernel

    def close(self) -> None:
        if self.kernel:
            self.kernel.close()
        self.kernel = None

    def end(self) -> None:
        if kernel := self.kernel:
            kernel.signal(signal.SIGKILL)
        with self.lock:
            self.close()

    def restart(self, variables: dict[str, str]) -> None:
        self.end()
        with self.lock:
            self.start(variables)

    def interrupt(self) -> None:
        self.interrupted_at = self.interrupted_at or time.monotonic()
        if kernel := self.kernel:
            kernel.signal(signal.SIGINT)

    def warm_up(self) -> None:
        """What is loaded now is in the saved memory of every sandbox."""
        connection, other_end = socket.socketpair()
        with connection, other_end:
            kernel = self.start({})
            for code in (WARM_UP, "0"):
                request = {"code": code, "silent": False, "store_history": False}
                self.follow(
                    kernel,
                    kernel.send("execute_request", request),
                    None,
                    lambda _: None,
                    connection,
                )

    def changes(self, variables: dict[str, str], own: dict[str, str]) -> dict[str, Any]:
        """For our own kernels, which began in another sandbox or with other variables."""
        machine = Path("/etc/machine-id").read_text()
        changed: dict[str, str | None] = dict.fromkeys(self.variables.keys() - variables.keys())
        changed |= dict(variables.items() - self.variables.items())
        is_copy, self.machine, self.variables = machine != self.machine, machine, variables
        return {"variables": changed, "ownVariables": own, "isCopy": is_copy}

    def run(
        self, wanted: dict[str, Any], variables: dict[str, str], send: Send, client: socket.socket
    ) -> dict[str, Any]:
        own = {
            name: value for name, value in (wanted.get("env") or {}).items() if value is not None
        }
        if own and self.language not in OWN_LANGUAGES:
            raise Refusal(f'the {self.language} kernel takes no "env"; set those in the code')
        with self.lock:
            if select.select([client], [], [], 0)[0]:
                raise ConnectionError
            kernel = self.start(variables)
            self.count += 1
            request = {"code": wanted["code"], "silent": False, "store_history": True}
            request |= {"user_expressions": {}, "allow_stdin": False, "stop_on_error": False}
            sent = kernel.send("execute_request", request, self.changes(variables, own))
            ending = self.follow(kernel, sent, wanted.get("timeoutMs"), send, client)
            return ending | {"executionCount": self.count}

    def lose(self, name: str, cause: str) -> dict[str, str]:
        self.close()
        return to_error(name, f"{cause}, so the context starts afresh, without its variables")

    def follow(
        self, kernel: Kernel, request: str, limit_ms: int | None, send: Send, client: socket.socket
    ) -> dict[str, Any]:
        deadline = time.monotonic() + limit_ms / 1000 if limit_ms else float("inf")
        ending: dict[str, Any] = {"error": None, "timedOut": False}
        poller = zmq.Poller()
        for source in (kernel.output, kernel.exit_fd, client.fileno()):
            poller.register(source, zmq.POLLIN)
        self.interrupted_at, repeat_at = None, 0.0
        while True:
            ready = dict(poller.poll(max(min(deadline - time.monotonic(), 1), 0) * 1000))
            now = time.monotonic()
            if kernel.output in ready:
                kind, content = kernel.receive(request)
                if kind == "status" and content["execution_state"] == "idle":
                    kernel.drop_replies()
                    return ending
                if kind == "error":
                    lines = "\n".join(content["traceback"])
                    ending["error"] = to_error(content["ename"], content["evalue"], lines)
                pass_on(kind, content, send)
            elif kernel.exit_fd in ready:
                cause = "the kernel has ended, perhaps for want of memory"
                return ending | {"error": self.lose("KernelDied", cause)}
            if client.fileno() in ready:
                poller.unregister(client.fileno())
                self.interrupt()
            if now >= deadline:
                ending["timedOut"], deadline = True, float("inf")
                self.interrupt()
            if not self.interrupted_at:
                continue
            if now > self.interrupted_at + GRACE_SECONDS:
                cause = f"the code went on for {GRACE_SECONDS} seconds after its interruption"
                return ending | {"error": self.lose("KernelKilled", cause)}
            # A kernel ignores a signal that comes before it has begun.
            if now > max(repeat_at, self.interrupted_at + REPEAT_SECONDS):
                kernel.signal(signal.SIGINT)
                repeat_at = now + REPEAT_SECONDS
