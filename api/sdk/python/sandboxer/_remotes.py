"""The daemons and keys that `sbx login` has kept."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from sandboxer.errors import ConfigurationError

FORMAT_VERSION = 1
LOCAL = "local"


class Remote(NamedTuple):
    name: str
    url: str
    key: str
    ca_file: str | None


def is_login(fields: Any) -> bool:
    if not isinstance(fields, dict) or not isinstance(fields.get("caFile") or "", str):
        return False
    return all(isinstance(fields.get(name), str) and fields[name] for name in ("url", "key"))


def read_remotes(path: Path) -> tuple[list[Remote], object]:
    """All of them, and the name of the current one."""
    if not os.path.exists(path):
        return [], None
    if os.name == "posix" and path.stat().st_mode & 0o077:
        raise ConfigurationError(f"{path} holds keys, and is open to other users; chmod 600 it")
    remedy = "correct it, or delete it and use 'sbx login' again"
    try:
        file = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ConfigurationError(f"cannot read {path} as JSON: {error}; {remedy}") from None
    is_known = isinstance(file, dict) and file.get("version") == FORMAT_VERSION
    logins = file.get("remotes") if is_known else None
    if not isinstance(logins, dict) or not all(map(is_login, logins.values())):
        raise ConfigurationError(f"{path} is not in format {FORMAT_VERSION}; {remedy}")
    remotes = [Remote(k, one["url"], one["key"], one.get("caFile")) for k, one in logins.items()]
    return remotes, file.get("current")


def find_remote(folder: Path, url: str | None) -> Remote | None:
    """The login for url, or without one the chosen login."""
    remotes, current = read_remotes(folder / "remotes.json")
    name = os.environ.get("SANDBOXER_REMOTE") or current or LOCAL
    fitting = [one for one in remotes if not url or one.url == url.rstrip("/")]
    chosen = next((one for one in fitting if one.name == name), None)
    if url:
        return chosen or (fitting[0] if len(fitting) == 1 else None)
    if not chosen and name != LOCAL:
        raise ConfigurationError(f"there is no remote {name!r}; 'sbx remote ls' lists them")
    return chosen
