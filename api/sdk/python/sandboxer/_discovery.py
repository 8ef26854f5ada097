"""Which daemon to ask and with which key, by the same rules as sbx."""

import os
import re
import ssl
import struct
from pathlib import Path

from sandboxer._remotes import find_remote
from sandboxer.errors import ConfigurationError, ConnectionFailedError

SERVICE_HOME = Path("/var/lib/sandboxer")


def own_folder() -> Path:
    if named := os.environ.get("SANDBOXER_HOME"):
        return Path(named)
    states = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(states, "sandboxer")


def state_folder() -> Path:
    own = own_folder()
    if os.environ.get("SANDBOXER_HOME"):
        return own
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
        self.remote = None if self.url and self.token else find_remote(own_folder(), self.url)
        if self.remote:
            self.url, self.token = self.remote.url, self.token or self.remote.key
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

    def trusted(self) -> ssl.SSLContext | None:
        """The issuers that its login names, if any."""
        if not self.remote or not (ca_file := self.remote.ca_file):
            return None
        try:
            return ssl.create_default_context(cafile=ca_file)
        except OSError as error:
            raise ConfigurationError(
                f"cannot use {ca_file}: {error}; name another with 'sbx login --ca'"
            ) from error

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
