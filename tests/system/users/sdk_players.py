"""Lets one test drive blocking Python, asyncio and TypeScript against a stand-in for the daemon."""

import asyncio
import dataclasses
import functools
import inspect
import io
import json
import re
import tarfile
from pathlib import Path

import sandboxer

SCRIPT = Path(__file__).with_name("sdk_players.mjs")
FLAVORS = ["blocking", "asyncio", "typescript"]


class Failure(Exception):
    """Its text is the name of the SDK's error, and then its message."""


async def settled(value):
    return await value if inspect.isawaitable(value) else value


def renamed(fields, rename):
    return {rename(name): value for name, value in fields.items()}


def camel(name):
    return re.sub("_(.?)", lambda match: match[1].upper(), name)


def snake(name):
    return re.sub("[A-Z]", lambda match: f"_{match[0].lower()}", name)


class Player:
    def __init__(self, flavor, url, run_node):
        self.flavor, self.url, self.run_node = flavor, url, run_node
        self.heard = []
        """What the callbacks of the latest call were given."""

    def play(self, case, in_python):
        """in_python takes a client and the sandbox b. case is its twin in sdk_players.mjs."""
        if self.flavor == "typescript":
            self.run_node(SCRIPT, case, self.url)
        else:
            asyncio.run(self.with_sandbox(in_python))

    async def with_sandbox(self, use):
        prefix = "Async" * (self.flavor == "asyncio")
        client = getattr(sandboxer, f"{prefix}Client")(self.url, "t", retries=0)
        try:
            sandbox = getattr(sandboxer, f"{prefix}Sandbox").get("b", client=client)
            return await use(client, await settled(sandbox))
        finally:
            await settled(client.aclose() if prefix else client.close())

    def __call__(self, path, *arguments, hear=(), **options):
        """Calls such as "box.files.sync", with the callbacks in hear. Gives the result's fields."""
        self.heard = []
        if self.flavor == "typescript":
            request = [camel(path), arguments, renamed(options, camel), list(map(camel, hear))]
            answer = json.loads(
                self.run_node(SCRIPT, "call", self.url, json.dumps(request, default=str))
            )
            self.heard = answer["heard"]
            if "error" in answer:
                raise Failure(answer["error"])
            return renamed(answer.get("value", {}), snake)

        async def call(client, box):
            root, *names = path.split(".")
            start = {"client": client, "box": box, "Sandbox": type(box)}[root]
            extras = dict.fromkeys(hear, self.heard.append)
            extras |= {"client": client} if root == "Sandbox" else {}
            method = functools.reduce(getattr, names, start)
            return await settled(method(*arguments, **options, **extras))

        try:
            value = asyncio.run(self.with_sandbox(call))
        except Exception as error:
            raise Failure(f"{type(error).__name__}: {error}") from error
        return dataclasses.asdict(value) if dataclasses.is_dataclass(value) else {}


def receiving(answer):
    """Answers once it has a body that comes in chunks, which StandIn does not read."""

    def receive(exchange):
        body = bytearray()
        while length := int(exchange.rfile.readline(), 16):
            body += exchange.rfile.read(length + 2)[:-2]
        exchange.rfile.readline()
        exchange.body = bytes(body)
        exchange.answer(answer)

    return receive


def refusing(status, code, message, **more):
    body = json.dumps({"error": {"code": code, "message": message, **more}}).encode()
    return lambda exchange: exchange.begin(status, "application/json", body)


def files_in(exchange):
    """By name, the content of each file in the tar that was sent."""
    with tarfile.open(fileobj=io.BytesIO(exchange.body)) as tar:
        return {one.name: tar.extractfile(one).read() for one in tar if one.isfile()}


def make_tree(folder, files):
    """files is a list of empty ones, or has their content."""
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(files[name] if isinstance(files, dict) else b"")
    return folder
