"""Has sbx start the local daemon."""

import logging
import os
import shutil
import subprocess
import threading
from collections import deque

from sandboxer._discovery import Daemon
from sandboxer.errors import ConnectionFailedError

REMOTE = ("SANDBOXER_URL", "SANDBOXER_TOKEN")

log = logging.getLogger("sandboxer")
# Of several threads, one asks for sudo's password.
starting = threading.Lock()


def start_local(daemon: Daemon) -> None:
    with starting:
        if daemon.is_there() or not (sbx := shutil.which("sbx")):
            return
        env = {name: value for name, value in os.environ.items() if name not in REMOTE}
        last_lines: deque[str] = deque(maxlen=20)
        # Any command starts it with the options of the last 'sbx up', which a bare one would drop.
        with subprocess.Popen(
            [sbx, "ls"],
            env=env | {"SANDBOXER_HOME": str(daemon.home), "SANDBOXER_REMOTE": "local"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            errors="replace",
        ) as process:
            for line in process.stderr or ():
                last_lines.append(line.rstrip())
                log.warning("%s", last_lines[-1])
        if process.returncode and not daemon.is_there():
            complaint = "\n".join(last_lines)
            raise ConnectionFailedError(
                f"sbx could not start a daemon in {daemon.home}; try 'sbx up'. It said: {complaint}"
            )
