"""One request to the daemon, and when it may be sent again."""

import json
import os
import random
import re
import secrets
from collections.abc import AsyncIterable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import quote, urlencode

import httpx

from sandboxer import errors
from sandboxer._codec import bytes_as_json
from sandboxer._sockets import shut_down
from sandboxer._spelling import in_snake_case, option_path

EVENTS = "application/x-ndjson"
LONGEST_PAUSE_SECONDS = 60
# The daemon deletes what it is making under such a key if the client leaves, as when it is killed.
OWN_KEY_PREFIX = "sbx-auto-"


def path_of(template: str, *parts: str | int) -> str:
    for part in parts:
        if not isinstance(part, str | int) or isinstance(part, bool):
            raise TypeError(f"a {type(part).__name__} is not an id or a name; pass a string")
        # A URL would lose these, and then name something else.
        if part in ("", ".", ".."):
            raise errors.InvalidRequestError(f"{part!r} is neither an id nor a name")
    remaining = iter(parts)
    return re.sub(r"{\w+}", lambda _: quote(str(next(remaining)), safe=""), template)


def checked_content(content: Any) -> Any:
    is_readable = isinstance(content, Iterable | AsyncIterable) or hasattr(content, "read")
    if not is_readable or isinstance(content, Mapping):
        kind = type(content).__name__
        advice = "; open it, or use upload" if isinstance(content, os.PathLike) else ""
        raise TypeError(f"content must be text, bytes, an open file or chunks, not {kind}{advice}")
    return content


@dataclass
class Call:
    method: str
    path: str
    query: dict[str, Any] = field(default_factory=dict)
    body: dict[str, Any] | None = None
    content: Any = None
    content_type: str = "application/json"
    idempotency_key: str | None = None
    needs_key: bool = True
    owns_idempotency_key: bool = False
    """The caller does not know it, and so cannot ask again for what was made."""
    timeout_seconds: float | None = None
    connection: Any = None
    """httpx's stream, while the answer is being read."""

    def once(self, key: str | None) -> Self:
        """Gives it the caller's idempotency key, or else one for its own retries."""
        self.idempotency_key = key or OWN_KEY_PREFIX + secrets.token_hex(16)
        self.owns_idempotency_key = not key
        return self

    def break_off(self) -> None:
        """Wakes the thread or task that waits for more of the answer."""
        if connection := self.connection:
            shut_down(connection)

    def target(self) -> str:
        query = urlencode(self.query, doseq=True, quote_via=quote)
        return f"{self.path}?{query}" if query else self.path

    def headers(self, token: str | None, accept: str) -> dict[str, str]:
        headers = {
            "Accept": accept,
            "Authorization": token and self.needs_key and f"Bearer {token}",
            "Content-Type": self.method != "GET" and self.content_type,
            "Idempotency-Key": self.idempotency_key,
        }
        return {name: value for name, value in headers.items() if value}

    def whole_body(self) -> bytes | None:
        """None if there is none, or if it streams."""
        if self.body is not None:
            return json.dumps(self.body, default=bytes_as_json).encode()
        if isinstance(self.content, str):
            return self.content.encode()
        is_whole = isinstance(self.content, bytes | bytearray | memoryview)
        return bytes(self.content) if is_whole else None

    def streams_body(self) -> bool:
        return not isinstance(self.content, str | bytes | bytearray | memoryview | None)

    def may_repeat_after(self, error: errors.SandboxerError, was_sent: bool) -> bool:
        if isinstance(error, errors.DaemonSilentError):
            return False  # it has had its time
        if not was_sent:
            return isinstance(error, errors.ConnectionFailedError)
        if self.streams_body():
            return False
        if isinstance(error, errors.RateLimitedError):
            return True
        is_harmless = self.method in ("GET", "DELETE") or bool(self.idempotency_key)
        is_passing = isinstance(error, errors.ConnectionFailedError | errors.UnavailableError)
        return is_harmless and is_passing

    def is_in_progress(self, error: errors.SandboxerError) -> bool:
        """The daemon is still at work on an earlier attempt."""
        # Only for a call that has a key: the messages of others can be a guest's.
        is_conflict = bool(self.idempotency_key) and isinstance(error, errors.ConflictError)
        return is_conflict and "Idempotency-Key" in str(error)


def pause_after(failures: int, error: errors.SandboxerError) -> float:
    asked = error.retry_after if isinstance(error, errors.ApiError) else None
    pause = asked or 0.25 * 2.0 ** min(failures - 1, 5)
    return min(pause * random.uniform(1, 1.25), LONGEST_PAUSE_SECONDS)


def api_error(fields: dict[str, Any]) -> errors.ApiError:
    kinds = {kind.code: kind for kind in errors.ApiError.__subclasses__()}
    # With an errno, the message is about a file, whose name must stay as it is.
    message = fields["message"] if fields.get("errno") else in_snake_case(fields["message"])
    error = kinds.get(fields["code"], errors.ApiError)(message)
    error.field = option_path(fields["field"]) if fields.get("field") else None
    error.code, error.errno = fields["code"], fields.get("errno")
    error.paths = fields.get("paths")
    return error


def refusal(response: httpx.Response) -> errors.ApiError:
    try:
        error = api_error(response.json()["error"])
    except (ValueError, KeyError, TypeError):
        # A proxy in front of the daemon says 502 to 504 while that restarts.
        kind = errors.UnavailableError if response.status_code > 501 else errors.ApiError
        error = kind(f"the server answered {response.status_code}; is it a Sandboxer daemon?")
    if (seconds := response.headers.get("Retry-After", "")).isdecimal():
        error.retry_after = float(seconds)
    return error


def parse_json(text: bytes) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise errors.ApiError("the answer is not JSON; is it from a Sandboxer daemon?") from None
