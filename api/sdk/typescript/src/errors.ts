/** The base of all our errors. */
export class SandboxerError extends Error {
  override name = this.constructor.name;
}

/** The daemon's URL, the key or Docker's file of logins is missing or malformed. */
export class ConfigurationError extends SandboxerError {}
/** The daemon could not be reached, or its answer broke off. */
export class ConnectionFailedError extends SandboxerError {}
/** From Command.wait. The command is still running. */
export class WaitTimeoutError extends SandboxerError {}
/** From Result.check, for an exit code other than 0. */
export class CommandFailedError extends SandboxerError {}
/** An image is not on the node, and could not be pulled or built. */
export class ImageMissingError extends SandboxerError {}
/** A delivery is forged, altered or stale. */
export class WebhookError extends SandboxerError {}

/** The daemon refused a request, or failed at it. The message is its own. */
export class ApiError extends SandboxerError {
  code = "unknown";
  /** The option that was refused, where the daemon says so, such as cwd. */
  field?: string;
  /** Where the guest refused a file request, such as ENOENT. */
  errno?: string;
  /** The files for which a share was refused. */
  paths?: string[];
  retryAfterMs?: number;
}

export class InvalidRequestError extends ApiError {
  override code = "invalid_request";
}
export class UnauthorizedError extends ApiError {
  override code = "unauthorized";
}
/** The key lacks a scope, or a quota is used up. */
export class ForbiddenError extends ApiError {
  override code = "forbidden";
}
export class NotFoundError extends ApiError {
  override code = "not_found";
}
export class ConflictError extends ApiError {
  override code = "conflict";
}
export class TooLargeError extends ApiError {
  override code = "too_large";
}
export class RateLimitedError extends ApiError {
  override code = "rate_limited";
}
export class InternalError extends ApiError {
  override code = "internal";
}
export class SandboxFailedError extends ApiError {
  override code = "sandbox_failed";
}
/** The host is full, or the daemon is stopping. */
export class UnavailableError extends ApiError {
  override code = "unavailable";
}
