"""Has sbx build the images that are made from its recipes."""

import os
import shutil
import subprocess
from collections import deque

from sandboxer._async_io import call_back, off_loop
from sandboxer._discovery import Daemon
from sandboxer._output import OnText
from sandboxer.errors import ImageMissingError

STOCK = ("debian", "docker", "desktop", "code", "interpreter")
BUILDER = "sandboxer/builder"


async def build_stock(daemon: Daemon, name: str, on_progress: OnText) -> None:
    words = ["image", "build", "builder" if name == BUILDER else name]
    command = f"'sbx {' '.join(words)}'"
    if not (sbx := shutil.which("sbx")):
        raise ImageMissingError(
            f"the image {name} is not here, and sbx is not on PATH; "
            f"run {command} with this daemon and account"
        )
    if on_progress:
        await call_back(on_progress, f"the image {name} is not here; building it")

    # So sbx uses this daemon and account, and never starts a daemon.
    url, token = daemon.locate(needs_key=True)
    env = os.environ | {"SANDBOXER_URL": url, "SANDBOXER_TOKEN": token or ""}
    if daemon.remote:  # only by its name does sbx take its issuers too
        env |= {"SANDBOXER_URL": "", "SANDBOXER_REMOTE": daemon.remote.name}
    last_lines: deque[str] = deque(maxlen=5)
    with subprocess.Popen(
        [sbx, *words],
        bufsize=0,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as process:
        assert process.stderr
        try:
            while line := await off_loop(process.stderr.readline):
                last_lines.append(line.decode(errors="replace").rstrip())
                if on_progress:
                    await call_back(on_progress, last_lines[-1])
        except BaseException:
            process.terminate()
            raise
        finally:
            await off_loop(process.wait)
    if process.returncode:
        complaint = "\n".join(last_lines)
        raise ImageMissingError(f"the image {name} is not here, and {command} failed: {complaint}")
