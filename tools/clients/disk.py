import fcntl
import subprocess
from pathlib import Path

FICLONE = 0x40049409


def clone_disk(source: Path, target: Path) -> Path:
    target.unlink(missing_ok=True)
    try:
        with open(source, "rb") as old, open(target, "wb") as new:
            fcntl.ioctl(new, FICLONE, old.fileno())
    except OSError:
        subprocess.run(["cp", "--sparse=always", source, target], check=True)
    return target
