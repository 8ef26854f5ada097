"""The official MCP SDK's client, for tests that do not await."""

import contextlib
import json
from functools import partial

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.stdio import StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

TIMEOUT = 600


class Session:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def result(self, tool, **arguments):
        result = self.portal.call(partial(self.client.call_tool, tool, arguments))
        assert json.loads(result.content[0].text) == result.structured_content
        return result

    def call(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert not result.is_error, result
        return result.structured_content

    def failure(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert result.is_error, result
        return result.structured_content["error"]


@contextlib.asynccontextmanager
async def _over_http(daemon, mode):
    url = (daemon.home / "endpoint").read_text().strip() + "/mcp"
    headers = {"Authorization": f"Bearer {daemon.key}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=TIMEOUT, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


def _over_stdio(daemon, mode):
    server = StdioServerParameters(
        command=str(daemon.program), args=["mcp"], env=daemon.environment
    )
    return Client(server, mode=mode)


@contextlib.contextmanager
def connected(daemon, transport="http", mode="auto"):
    opening = {"http": _over_http, "stdio": _over_stdio}[transport](daemon, mode)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(opening) as client:
        yield Session(portal, client)
