"""Runs code in a sandbox's interpreters, which keep their variables."""

import dataclasses
import json
from contextlib import aclosing
from typing import Unpack

from sandboxer import models
from sandboxer._async.client import AsyncClient
from sandboxer._async.command import check_waiting
from sandboxer._async_io import call_back, check_callback
from sandboxer._call import Call
from sandboxer._codec import decode
from sandboxer._ends import Ends, text_of
from sandboxer._execution import CodeExecution, OnResult
from sandboxer._output import OnText
from sandboxer.errors import ConnectionFailedError

RESULTS_MAX = 16 << 20

Context = str | models.CodeContext
"""A context or its id. That of a language's own is the language."""


def id_of(context: Context) -> str:
    return context.id if isinstance(context, models.CodeContext) else context


async def execute(
    client: AsyncClient,
    call: Call,
    on_stdout: OnText,
    on_stderr: OnText,
    on_result: OnResult,
    max_output: int,
) -> CodeExecution:
    check_waiting(on_stdout, on_stderr, max_output)
    check_callback(on_result)
    callbacks = {"stdout": on_stdout, "stderr": on_stderr}
    ends = {name: Ends(max_output) for name in callbacks}
    results: list[models.CodeResult] = []
    size, ending = 0, None

    async with aclosing(client._transport.events(call)) as events:
        async for event in events:
            if event["type"] == "printed":
                ends[event["stream"]].add(event["text"].encode(), 0)
                if callback := callbacks[event["stream"]]:
                    await call_back(callback, event["text"])
            elif event["type"] == "result":
                result = decode(models.CodeResult, event["result"])
                if (size := size + len(json.dumps(event))) <= RESULTS_MAX:
                    results.append(result)
                if on_result:
                    await call_back(on_result, result)
            elif event["type"] == "finished":
                ending = event
    if not ending:
        raise ConnectionFailedError("the code's output ended early")
    ending["truncated"] |= size > RESULTS_MAX or any(kept.cut() for kept in ends.values())
    texts = {name: text_of(kept.kept(), kept.cut()) for name, kept in ends.items()}
    return dataclasses.replace(decode(CodeExecution, ending | texts), results=results)


class AsyncContexts:
    """A sandbox's interpreters. Each has its own variables."""

    def __init__(self, client: AsyncClient, sandbox_id: str) -> None:
        self._client, self._id = client, sandbox_id

    async def create(self, **how: Unpack[models.CreateCodeContextOptions]) -> models.CodeContext:
        return await self._client.create_code_context(self._id, **how)

    async def list(self) -> list[models.CodeContext]:
        return await self._client.list_code_contexts(self._id)

    async def restart(self, context: Context) -> None:
        """It loses its variables."""
        await self._client.restart_code_context(self._id, id_of(context))

    async def interrupt(self, context: Context) -> None:
        """It keeps its variables, unless its code goes on for 10 seconds more."""
        await self._client.interrupt_code(self._id, id_of(context))

    async def delete(self, context: Context) -> None:
        await self._client.delete_code_context(self._id, id_of(context))
