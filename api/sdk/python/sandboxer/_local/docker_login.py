"""The login that `docker login` has kept for a registry."""

import base64
import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

from sandboxer.errors import ConfigurationError

HUB = "index.docker.io"
Login = tuple[str, str]


def host_of(text: str) -> str:
    """Of a reference, or of a key in the file, which may be a URL."""
    host = text.split("://", 1)[-1].partition("/")[0].lower()
    return HUB if host in ("docker.io", "registry-1.docker.io") else host


def registry_of(reference: str) -> str:
    host = host_of(reference)
    return host if "/" in reference and re.search("[.:]|^localhost$", host) else HUB


def fields_of(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def entry_for(entries: object, registry: str) -> Any:
    return next((v for key, v in fields_of(entries).items() if host_of(key) == registry), None)


def login_of(username: object, password: object) -> Login | None:
    if isinstance(username, str) and isinstance(password, str) and username and password:
        return username, password
    return None


def from_helper(helper: object, registry: str) -> Login | None:
    """One that fails has no login for this registry, or is not installed."""
    if not isinstance(helper, str) or not re.fullmatch(r"[\w.-]+", helper, re.ASCII):
        return None
    server = f"https://{HUB}/v1/" if registry == HUB else registry
    try:
        command = [f"docker-credential-{helper}", "get"]
        answer = fields_of(json.loads(subprocess.check_output(command, input=server.encode())))
    except (OSError, subprocess.CalledProcessError, ValueError):
        return None
    return login_of(answer.get("Username"), answer.get("Secret"))


def from_entry(entry: dict[str, Any]) -> Login | None:
    try:
        pair = base64.b64decode(entry.get("auth", "")).decode()
    except (ValueError, TypeError):
        pair = ""
    username, _, password = pair.partition(":")
    return login_of(username, password) or login_of(entry.get("username"), entry.get("password"))


def docker_login(reference: str) -> Login | None:
    path = Path(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"), "config.json")
    if not os.path.exists(path):
        return None
    try:
        config = fields_of(json.loads(path.read_text("utf-8-sig").strip() or "{}"))
    except ValueError:
        # The parser's own error holds the file, which has passwords.
        raise ConfigurationError(f"{path} is not JSON; mend it, or give a username") from None

    registry = registry_of(reference)
    helper = entry_for(config.get("credHelpers"), registry)
    login = from_helper(config.get("credsStore") if helper is None else helper, registry)
    return login or from_entry(fields_of(entry_for(config.get("auths"), registry)))
