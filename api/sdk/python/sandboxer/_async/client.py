import ssl
from datetime import timedelta
from typing import Self

from sandboxer import models
from sandboxer._async.images import AsyncImages
from sandboxer._async.operations import AsyncOperations
from sandboxer._async.transport import AsyncTransport
from sandboxer._async.volumes import AsyncVolumes
from sandboxer._codec import seconds_of
from sandboxer._discovery import Daemon


class AsyncClient(AsyncOperations):
    """Every operation of the API, by its operationId in snake case.

    Without url and token it takes SANDBOXER_URL and SANDBOXER_TOKEN, and without those the
    login that sbx uses, or else the local daemon, which it has sbx start. tls is for a daemon whose
    certificate the system does not trust. A call fails once the daemon has answered nothing, not
    even a check of its health, for silence_timeout seconds.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        retries: int = 5,
        tls: ssl.SSLContext | None = None,
        silence_timeout: float | timedelta | None = 120,
    ) -> None:
        if (silence := seconds_of("silence_timeout", silence_timeout)) == 0:
            raise ValueError("silence_timeout must be more than 0; None turns it off")
        daemon = Daemon(url, token)
        self._transport = AsyncTransport(daemon, retries, tls or daemon.trusted(), silence)
        self.images = AsyncImages(self)
        self.volumes = AsyncVolumes(self)

    async def storage(self) -> models.Storage:
        """What takes the account's space."""
        return await self.get_storage()

    async def aclose(self) -> None:
        """Closes its connections. A later call opens new ones."""
        await self._transport.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
