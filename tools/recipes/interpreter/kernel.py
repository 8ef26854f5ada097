"""One Jupyter kernel's process, and the messages to and from it."""

import contextlib
import hmac
import json
import os
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path
from typing import Any

import zmq

HERE = Path(__file__).parent
FOLDER = Path(f"/dev/shm/.sandboxer-interpreter-{os.getuid()}")
OWN_LANGUAGES = ("python", "javascript", "typescript", "bash")
SHORT_NAMES = {"py": "python", "js": "javascript", "ts": "typescript", "sh": "bash"}
CHANNELS = ("shell", "iopub", "stdin", "control", "hb")
SEPARATOR = b"<IDS|MSG>"
START_SECONDS = 280  # an emulated host needs a minute, and more when it is busy

Message = tuple[str, dict[str, Any]]


class Refusal(Exception):
    def __init__(self, message: str, is_missing: bool = False) -> None:
        super().__init__(message)
        self.is_missing = is_missing


def installed_kernels() -> dict[str, dict[str, Any]]:
    roots = Path("/usr"), Path("/usr/local"), Path.home() / ".local"
    paths = [path for root in roots for path in root.glob("share/jupyter/kernels/*/kernel.json")]
    specs = [json.loads(path.read_bytes()) for path in paths]
    return {spec["language"].lower(): spec for spec in specs}


def find_language(name: str) -> str:
    language = SHORT_NAMES.get(name.lower(), name.lower())
    if language not in OWN_LANGUAGES and language not in installed_kernels():
        known = ", ".join(sorted({*OWN_LANGUAGES, *installed_kernels()}))
        raise Refusal(f"this image has no kernel for {name}; install one, or use one of: {known}")
    return language


class Kernel:
    def __init__(self, language: str, folder: str, variables: dict[str, str]) -> None:
        self.key, self.path = uuid.uuid4().hex, FOLDER / uuid.uuid4().hex
        ports = {f"{name}_port": number for number, name in enumerate(CHANNELS, 1)}
        settings = {"transport": "ipc", "ip": str(self.path), "signature_scheme": "hmac-sha256"}
        self.path.write_text(json.dumps(settings | ports | {"key": self.key}))
        own = {"argv": [sys.executable, f"{HERE}/launch.py", language, "{connection_file}"]}
        spec: dict[str, Any] = own if language in OWN_LANGUAGES else installed_kernels()[language]
        try:
            os.makedirs(folder, exist_ok=True)
            self.process = subprocess.Popen(
                [word.replace("{connection_file}", str(self.path)) for word in spec["argv"]],
                cwd=folder,
                env=os.environ
                | spec.get("env", {})
                | variables
                | {"JPY_PARENT_PID": str(os.getpid())},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        except OSError as error:
            self.path.unlink()
            raise Refusal(f"the {language} kernel cannot start in {folder}: {error}") from None
        self.exit_fd = os.pidfd_open(self.process.pid)
        self.shell, self.output = self.connect(zmq.DEALER, 1), self.connect(zmq.SUB, 2)
        self.output.subscribe(b"")
        self.await_start(language)

    def connect(self, kind: int, port: int) -> Any:
        channel = zmq.Context.instance().socket(kind)
        channel.linger, channel.rcvhwm, channel.reconnect_ivl = 0, 0, 20
        channel.connect(f"ipc://{self.path}-{port}")
        return channel

    def await_start(self, language: str) -> None:
        """What it says before the subscription has reached it is lost, so it is asked again."""
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            self.send("kernel_info_request", {})
            while (
                not self.shell.poll(200)
                and self.process.poll() is None
                and time.monotonic() < deadline
            ):
                pass
            self.drop_replies()
            if self.output.poll(100):
                return
        status = self.process.poll()
        self.close()
        cause = f"within {START_SECONDS} s" if status is None else f"but ended with {status}"
        raise Refusal(f"the {language} kernel did not start {cause}; check the sandbox's memory")

    def send(
        self, kind: str, content: dict[str, Any], metadata: dict[str, Any] | None = None
    ) -> str:
        header = {"msg_id": uuid.uuid4().hex, "msg_type": kind, "version": "5.3"}
        header |= {"session": self.path.name, "username": ""}
        parts = [json.dumps(part).encode() for part in (header, {}, metadata or {}, content)]
        signature = hmac.new(self.key.encode(), b"".join(parts), "sha256").hexdigest()
        self.shell.send_multipart([SEPARATOR, signature.encode(), *parts])
        return header["msg_id"]

    def receive(self, request: str) -> Message:
        """The next piece of output. What belongs to another request has no kind."""
        parts = self.output.recv_multipart()
        header, parent, _, content = parts[parts.index(SEPARATOR) + 2 :][:4]
        if json.loads(parent).get("msg_id") != request:
            return "", {}
        # The daemon reads neither NaN nor an integer of any length.
        return json.loads(header)["msg_type"], json.loads(
            content.decode(errors="replace"), parse_constant=lambda _: None, parse_int=read_integer
        )

    def drop_replies(self) -> None:
        while self.shell.poll(0):
            self.shell.recv_multipart()

    def signal(self, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def close(self) -> None:
        self.signal(signal.SIGKILL)
        self.process.wait()
        self.shell.close()
        self.output.close()
        os.close(self.exit_fd)
        for path in FOLDER.glob(f"{self.path.name}*"):
            path.unlink()


def read_integer(text: str) -> int | str:
    return int(text) if len(text) < 21 and -(1 << 63) <= int(text) < 1 << 63 else text
