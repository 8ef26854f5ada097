"""What can go wrong. The text of an ApiError is the daemon's message."""


class SandboxerError(Exception):
    """The base of all of them."""


class ConfigurationError(SandboxerError):
    """The daemon's URL, the key or Docker's file of logins is missing or malformed."""


class ConnectionFailedError(SandboxerError):
    """The daemon could not be reached, or its answer broke off."""


class DaemonSilentError(ConnectionFailedError):
    """The daemon has answered nothing, not even a check of its health, for silence_timeout."""


class WaitTimeoutError(SandboxerError, TimeoutError):
    """From Command.wait. The command is still running."""


class CommandFailedError(SandboxerError):
    """From Result.check, for an exit code other than 0."""


class ImageMissingError(SandboxerError):
    """An image is not on the node, and could not be pulled or built."""


class WebhookError(SandboxerError):
    """A delivery is forged, altered or stale."""


class ApiError(SandboxerError):
    """The daemon refused a request, or failed at it."""

    code = "unknown"
    field: str | None = None
    """The option that was refused, where the daemon says so, such as cwd."""
    errno: str | None = None
    """Where the guest refused a file request, such as ENOENT."""
    paths: list[str] | None = None
    """The files for which a share was refused."""
    retry_after: float | None = None
    """In seconds."""


class InvalidRequestError(ApiError):
    code = "invalid_request"


class UnauthorizedError(ApiError):
    code = "unauthorized"


class ForbiddenError(ApiError):
    """The key lacks a scope, or a quota is used up."""

    code = "forbidden"


class NotFoundError(ApiError):
    code = "not_found"


class ConflictError(ApiError):
    code = "conflict"


class TooLargeError(ApiError):
    code = "too_large"


class RateLimitedError(ApiError):
    code = "rate_limited"


class InternalError(ApiError):
    code = "internal"


class SandboxFailedError(ApiError):
    code = "sandbox_failed"


class UnavailableError(ApiError):
    """The host is full, or the daemon is stopping."""

    code = "unavailable"
