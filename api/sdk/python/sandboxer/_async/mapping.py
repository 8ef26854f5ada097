"""Works through many inputs, each in a sandbox of its own, and leaves none behind."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Generic, TypeVar

from sandboxer._async_io import AsyncEvent, AsyncJob, AsyncOutcome, call_back, shielded
from sandboxer._output import OnText
from sandboxer.errors import NotFoundError, SandboxerError

T = TypeVar("T")
R = TypeVar("R")


class StoppedError(Exception):
    """Ends a create that nobody waits for any more, which then takes itself back."""


class AsyncBatch(Generic[T, R]):
    def __init__(
        self,
        create: Callable[[OnText], AsyncOutcome[Any]],
        work: Callable[[Any, T], AsyncOutcome[R]],
        inputs: Iterable[T],
        on_progress: OnText,
    ) -> None:
        self.create, self.work, self.on_progress = create, work, on_progress
        self.inputs = enumerate(inputs)
        self.results: dict[int, R] = {}
        self.failures: list[BaseException] = []
        self.workers: list[AsyncJob] = []
        self.working = 0
        self.creates: set[AsyncEvent] = set()
        """Each is set once its sandbox is in alive, or will never be."""
        self.alive: set[Any] = set()
        self.is_stopped = False
        self.has_begun, self.has_ended = AsyncEvent(), AsyncEvent()
        self.lock = threading.Lock()
        self.inputs_lock = threading.Lock()

    async def run(self, concurrency: int) -> list[R]:
        self.working = concurrency
        try:
            self.workers.append(AsyncJob(self.work_through))
            # The first is made alone, so that a missing image is pulled or built only once.
            await self.has_begun.wait()
            for _ in range(concurrency - 1):
                self.workers.append(AsyncJob(self.work_through))
            await self.has_ended.wait()
            if self.failures:
                raise self.failures[0]
        except BaseException as reason:
            await shielded(self.clean_up, reason)
            raise
        return [self.results[index] for index in range(len(self.results))]

    def take(self) -> tuple[int, T] | None:
        with self.inputs_lock:
            return None if self.is_stopped else next(self.inputs, None)

    async def work_through(self) -> None:
        try:
            while taken := self.take():
                box = await self.make()
                self.results[taken[0]] = await self.work(box, taken[1])
                await self.delete(box)
        except BaseException as failure:
            self.failures.append(failure)
            self.is_stopped = True
        with self.lock:
            self.working -= 1
            if self.is_stopped or not self.working:
                self.has_ended.set()
        self.has_begun.set()

    def check_going(self) -> None:
        if self.is_stopped:
            raise StoppedError

    async def report(self, message: str) -> None:
        self.check_going()
        if self.on_progress:
            await call_back(self.on_progress, message)

    async def make(self) -> Any:
        self.creates.add(settled := AsyncEvent())
        try:
            self.check_going()
            self.alive.add(box := await self.create(self.report))
        finally:
            settled.set()
            self.creates.discard(settled)
        self.has_begun.set()
        self.check_going()
        return box

    async def delete(self, box: Any) -> None:
        with suppress(NotFoundError):
            await box.delete()
        self.alive.discard(box)

    async def delete_alive(self, reason: BaseException) -> None:
        async def delete(box: Any) -> None:
            try:
                await self.delete(box)
            except SandboxerError as error:
                self.alive.discard(box)
                reason.add_note(f"A sandbox may be left ({error}); 'sbx rm {box.id}' deletes it.")

        for job in [AsyncJob(delete, box) for box in self.alive.copy()]:
            await job.wait()

    async def clean_up(self, reason: BaseException) -> None:
        self.is_stopped = True
        for job in [AsyncJob(worker.give_up) for worker in self.workers]:
            await job.wait()
        await self.delete_alive(reason)
        for settled in self.creates.copy():
            await settled.wait()
        await self.delete_alive(reason)
