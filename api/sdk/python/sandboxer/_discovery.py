"""Which daemon to ask and with which key, by the same rules as sbx."""

import os
import re
import struct
from pathlib import Path

from sandboxer.errors import ConfigurationError, ConnectionFailedError

SERVICE_HOME = Path("/var/lib/sandboxer")


def state_folder() -> Path:
    if named := os.environ.get("SANDBOXER_HOME"):
        return Path(named)
    own = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "sandboxer")
    if not (own / "owner.key").exists() and os.access(SERVICE_HOME / "owner.key", os.R_OK):
        return SERVICE_HOME
    return own


def is_locked(path: Path) -> bool:
    with path.open("rb") as file:
        import fcntl  # not on Windows, where a daemon can only be remote

        flock = struct.Struct("hhqqi4x")
        answer = fcntl.fcntl(file, fcntl.F_GETLK, flock.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
        return bool(flock.unpack(answer)[0] != fcntl.F_UNLCK)


class Daemon:
    def __init__(self, url: str | None, token: str | None) -> None:
        self.url = url or os.environ.get("SANDBOXER_URL")
        self.token = token or os.environ.get("SANDBOXER_TOKEN")
        self.home = None if self.url else state_folder()
        self.was_found = bool(self.url)
        if self.url and not re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", self.url):
            raise ConfigurationError("the daemon's URL must look like https://HOST:PORT")
        if self.token and not re.fullmatch(r"[\w.-]+", self.token, re.ASCII):
            raise ConfigurationError("the token has characters that no key has")

    def locate(self, needs_key: bool) -> tuple[str, str | None]:
        """The URL and the key. It is asked each time, since a local daemon's port can change."""
        if self.home:
            return self.locate_in(self.home)
        if needs_key and not self.token:
            raise ConfigurationError("a URL is given, so set SANDBOXER_TOKEN or pass token= too")
        return str(self.url).rstrip("/"), self.token

    def is_there(self) -> bool:
        try:
            return bool(self.locate(needs_key=False))
        except ConnectionFailedError:
            return False

    def locate_in(self, home: Path) -> tuple[str, str]:
        try:
            # Without the lock, the port may be anybody's by now, and must not be sent the key.
            if is_locked(home / "daemon.lock"):
                url = (home / "endpoint").read_text().strip()
                self.was_found = True
                return url, self.token or (home / "owner.key").read_text().strip()
        except FileNotFoundError:
            pass
        except OSError as error:
            raise ConfigurationError(f"cannot use the state folder {home}: {error}") from error
        raise ConnectionFailedError(
            f"no daemon is running in {home}; start one with 'sbx up', "
            "or set SANDBOXER_URL and SANDBOXER_TOKEN"
        )
