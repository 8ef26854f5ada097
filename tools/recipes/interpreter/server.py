"""The code interpreter: it serves the guest agent's requests with Jupyter kernels.

A request is JSON with an "operation" of the API and its "input", and then the sandbox's variables.
Each ends with a NUL, and one more NUL ends the request. The answer is lines of JSON.
"""

import contextlib
import json
import os
import socket
import struct
import sys
import threading
import uuid
from typing import Any

from context import Context, Refusal
from kernel import FOLDER, OWN_LANGUAGES, find_language

ADDRESS = "\0sandboxer-interpreter"
USUAL_FOLDER = "/home/user"
CONTEXTS_MAX = 256
# The daemon takes no more in one line.
LINE_BYTES_MAX, LINE_MARKS_MAX = 16 << 20, 1_000_000

contexts = {language: Context(language, language, USUAL_FOLDER) for language in OWN_LANGUAGES}


class Client:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        received = bytearray()
        while not received.endswith(b"\0\0"):
            if not (data := connection.recv(1 << 16)):
                raise ConnectionError
            received += data
        request, *pairs = received[:-2].decode(errors="surrogateescape").split("\0")
        self.request = json.loads(request)
        self.variables = dict(pair.split("=", 1) for pair in pairs if "=" in pair)

    def send(self, value: dict[str, Any]) -> None:
        line = json.dumps(value, ensure_ascii=False).encode(errors="replace") + b"\n"
        if len(line) > LINE_BYTES_MAX or sum(map(line.count, b",[{")) > LINE_MARKS_MAX:
            line = b'{"truncated": true}\n'
        with contextlib.suppress(OSError):
            self.connection.sendall(line)


def find_context(wanted: dict[str, Any]) -> Context:
    if name := wanted.get("context"):
        if name not in contexts:
            raise Refusal(f"there is no context {name}", is_missing=True)
        return contexts[name]
    language = find_language(wanted.get("language") or "python")
    return contexts.setdefault(language, Context(language, language, USUAL_FOLDER))


def create_context(wanted: dict[str, Any], client: Client) -> Context:
    language = find_language(wanted.get("language") or "python")
    if len(contexts) >= CONTEXTS_MAX:
        raise Refusal(f"a sandbox has at most {CONTEXTS_MAX} contexts; delete some")
    folder = os.path.join(USUAL_FOLDER, wanted.get("cwd") or USUAL_FOLDER)
    context = Context(str(uuid.uuid4()), language, folder)
    context.restart(client.variables)
    contexts[context.id] = context
    return context


def answer(client: Client) -> dict[str, Any]:
    operation, wanted = client.request["operation"], client.request["input"]
    if operation == "listCodeContexts":
        return {"contexts": [context.describe() for context in list(contexts.values())]}
    if operation == "createCodeContext":
        return create_context(wanted, client).describe()
    context = find_context(wanted)
    if operation == "runCode":
        client.send({})
        return context.run(wanted, client.variables, client.send, client.connection)
    if operation == "interruptCode":
        context.interrupt()
    elif operation == "restartCodeContext":
        context.restart(client.variables)
    elif operation == "deleteCodeContext":
        if context.id != context.language:
            contexts.pop(context.id, None)
        context.end()
    else:
        raise Refusal(f"this image's interpreter is too old for {operation}; build the image again")
    return {}


def serve(connection: socket.socket) -> None:
    with connection, contextlib.suppress(ConnectionError):
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
        if struct.unpack("3i", peer)[1] not in (0, os.getuid()):
            return
        client = Client(connection)
        try:
            client.send(answer(client))
        except Refusal as refusal:
            client.send(
                {"refusal": {"message": str(refusal), "isMissing": refusal.is_missing or None}}
            )


def main() -> None:
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(ADDRESS)
    except OSError:
        sys.exit("the interpreter is running already")
    listener.listen(256)
    FOLDER.mkdir(mode=0o700, exist_ok=True)
    if sys.argv[1:] == ["--warm"]:
        contexts["python"].warm_up()
        (FOLDER / "ready").touch()
    while True:
        threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()


main()
