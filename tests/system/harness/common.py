import contextlib
import time
from pathlib import Path

from clients.monitor import TIMEOUT

MIB = 1 << 20


def eventually(check, what, patience=TIMEOUT, pause=0.05):
    deadline = time.monotonic() + patience
    while not (result := check()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(pause)
    return result


def processes_where(matches):
    """The pids of live processes whose command line, as a list, matches."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if (line := path.read_text(errors="replace")) and matches(line.split("\0")):
                found.append(int(path.parent.name))
    return found


def process_status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}


def private_kib(pid):
    return int(process_status(pid)["RssAnon"].split()[0])
