"""What the emulated host of a daemon gets from this machine, and what it gives back.

It can write to no folder here. Its state folder is one in its own RAM, from which the files that
clients need are copied out, once.
"""

import base64
import contextlib
import os
import tempfile
from pathlib import Path

from .common import CHECKOUT

VARIABLES = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
PROGRAMS = ("bin", "sbin", "lib", "lib64")
SYSTEM_FILES = (
    *(f"{prefix}/{folder}" for prefix in ("", "/usr") for folder in PROGRAMS),
    *("/usr/local/lib", "/usr/local/lib64", "/etc/ld.so.cache"),
    # For looking up names.
    *("/etc/hosts", "/etc/host.conf", "/etc/gai.conf", "/etc/nsswitch.conf"),
    *("/etc/protocols", "/etc/services"),
    # Certificate authorities and TLS settings, without the private keys that are kept beside them.
    *("/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates"),
    *("/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/tls/openssl.cnf"),
    *("/etc/pki/ca-trust", "/etc/crypto-policies", "/usr/share/crypto-policies"),
    *("/usr/share/ca-certificates", "/usr/local/share/ca-certificates"),
)
# With their modes. The daemon writes the endpoint last, and clients wait for it.
RESULTS = {"owner.key": 0o600, "ca.pem": 0o644, "endpoint": 0o644}


def visible_paths(kernel: Path) -> list[Path]:
    own = [CHECKOUT / "build/bin", CHECKOUT / "build/kit", kernel / "lib/modules"]
    return [*map(Path, SYSTEM_FILES), *own]


class StateFolder:
    def __init__(self, path: Path):
        self.path = path
        self.awaited = dict(RESULTS)

    def inputs(self) -> list[Path]:
        key = self.path / "owner.key"
        return [key] if key.exists() else []

    def receive(self, name: str, encoded: bytes) -> None:
        """Nothing is taken after the endpoint, since guests run from then on."""
        if name not in self.awaited:
            return
        mode, folder = self.awaited.pop(name), self.path.stat()
        with tempfile.NamedTemporaryFile(dir=self.path, delete=False) as fresh:
            fresh.write(base64.b64decode(encoded))
            fresh.flush()
            os.fchmod(fresh.fileno(), mode)
            os.fchown(fresh.fileno(), folder.st_uid, folder.st_gid)
            os.fsync(fresh.fileno())
        os.replace(fresh.name, self.path / name)
        if name == "endpoint":
            self.awaited.clear()

    def withdraw_endpoint(self) -> None:
        if not self.awaited:
            with contextlib.suppress(FileNotFoundError):
                (self.path / "endpoint").unlink()
