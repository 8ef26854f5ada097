"""Runs executed Python in the guest (docs/reference/mcp.md). The host trusts none of this.

Modules are imported only where they are needed, since each costs as much as Python's start.
"""

import os
import sys
from _ast import PyCF_ONLY_AST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

TO_HOST = 3
HEAD_SIZE = 8
FILE_NAME = "<code>"


def receive() -> bytes:
    return sys.stdin.buffer.read(int(sys.stdin.buffer.read(HEAD_SIZE)))


def send(kind: str, value: object) -> None:
    text = "null"
    if value is not None:
        import json

        text = json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
    with open(TO_HOST, "wb", closefd=False) as host:
        host.write(f"{kind} {text}\n".encode(errors="replace"))


class ApiError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code


class Api:
    async def call(self, operation_id: str, input: object = None) -> object:
        import json

        send("call", {"operationId": str(operation_id), "input": {} if input is None else input})
        answer = json.loads(receive())
        if "error" in answer:
            raise ApiError(**answer["error"])
        return answer["value"]


def treat_as_script(module: "Any") -> None:
    """`import *` and `global` work on a module's variables, so the function's become those."""
    import ast

    class StarImports(ast.NodeTransformer):
        def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
            if node.names[0].name != "*":
                return node
            call = f"__import__('builtins').exec({ast.unparse(node)!r}, globals())"
            return ast.increment_lineno(ast.parse(call).body[0], node.lineno - 1)

    function = StarImports().visit(module.body[-1])
    constants = compile(module, FILE_NAME, "exec").co_consts
    code = next(each for each in constants if hasattr(each, "co_varnames"))
    shared = {*code.co_varnames, *code.co_cellvars}
    for node in ast.walk(function):
        # Python lets neither of these kinds be global.
        if isinstance(node, ast.Nonlocal):
            shared -= {*node.names}
        elif isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
            shared.discard(node.target.id)
    if shared:
        function.body.insert(0, ast.copy_location(ast.Global(sorted(shared)), function))


def run(source: bytes) -> object:
    # As a tree, since indenting the text would change strings that span lines.
    module: Any = compile("async def code(): pass", FILE_NAME, "exec", PyCF_ONLY_AST)
    given: Any = compile(source, FILE_NAME, "exec", PyCF_ONLY_AST)
    for statement in given.body:
        is_future = getattr(statement, "module", None) == "__future__"
        (module if is_future else module.body[-1]).body.insert(-1, statement)
    if b"global" in source or b"import*" in b"".join(source.split()):
        treat_as_script(module)
    names: dict[str, Any] = {"__name__": "__main__", "api": Api(), "ApiError": ApiError}
    exec(compile(module, FILE_NAME, "exec"), names)
    if b"asyncio" in source:
        import asyncio

        return asyncio.run(names["code"]())
    try:
        names["code"]().send(None)
    except StopIteration as returned:
        return returned.value
    raise RuntimeError("the code awaits what needs an event loop; import asyncio in it")


def describe(error: BaseException) -> str:
    import traceback

    own = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == FILE_NAME]
    lines = traceback.format_list(own[-10:]) + traceback.format_exception_only(error)
    return "".join(lines).rstrip()[:4096].replace("\0", "")


def main() -> None:
    try:
        send("value", run(receive()))
    except MemoryError:
        send("memory", None)
    except BaseException as error:
        send("error", describe(error))
    os._exit(0)  # without waiting for its threads


main()
