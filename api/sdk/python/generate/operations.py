"""One method for each operation of the API."""

from generate.models import Models, Schema, capitalized, docstring, snake

HEADER = """from collections.abc import AsyncGenerator
from typing import Any, Unpack

from sandboxer import models
from sandboxer._async.transport import AsyncTransport
from sandboxer._async.tunnel import AsyncTunnel
from sandboxer._async_io import AsyncContent
from sandboxer._call import Call, checked_content, path_of
from sandboxer._codec import decode, encode
from sandboxer._output import OnText
from sandboxer._query import query_of


class AsyncOperations:
    _transport: AsyncTransport
"""
JSON, EVENTS, TEXT = "application/json", "application/x-ndjson", "text/plain"
STRING = {"type": "string"}
TIME = {"oneOf": [STRING, STRING | {"format": "date-time"}]}
LABELS = [{"type": "array", "items": STRING}, {"type": "object", "additionalProperties": STRING}]
# What a query has as text, and _query.py makes that of.
RICHER: dict[str, Schema] = {"label": {"oneOf": [STRING, *LABELS]}, "from": TIME, "to": TIME}
# Those whose events have a log besides their progress.
LOGGING = {"buildImage"}


class Method:
    def __init__(self, models: Models, verb: str, path: str, operation: Schema) -> None:
        self.models, self.operation = models, operation
        self.title = capitalized(operation["operationId"])
        self.parameters = ["self"]
        self.options: str | None = None
        self.keywords: list[str] = []
        self.once = ""
        self.call = [repr(verb.upper())]
        self.take_input(path, list(map(models.resolved, operation["parameters"])))

    def take_input(self, path: str, parameters: list[Schema]) -> None:
        in_path = [p for p in parameters if p["in"] == "path"]
        in_query = [p for p in parameters if p["in"] == "query"]
        for parameter in in_path:
            hint = self.models.hint(parameter["schema"], "", sent=True)
            self.parameters.append(f"{parameter['name']}: {hint}")
        self.call.append(f"path_of({path!r}{''.join(', ' + p['name'] for p in in_path)})")

        if any(p["name"] == "Idempotency-Key" for p in parameters):
            self.keywords.append("idempotency_key: str | None = None")
            self.once = ".once(idempotency_key)"

        for media_type, content in self.operation.get("requestBody", {}).get("content", {}).items():
            if media_type == JSON:
                self.take_options(content["schema"], "body")
            else:
                self.parameters.append("content: AsyncContent")
                self.call.append(f"content=checked_content(content), content_type={media_type!r}")
        if in_query:
            self.take_options(query_schema(in_query), "query")

    def take_options(self, schema: Schema, place: str) -> None:
        assert not self.options, f"{self.title} has both a query and a JSON body"
        self.options = self.models.hint(schema, f"{self.title}Options", sent=True, prefix="models.")
        encoder = "query_of" if place == "query" else "encode"
        self.call.append(f"{place}={encoder}({self.options}, options)")

    def hint(self, schema: Schema) -> str:
        return self.models.hint(schema, f"{self.title}Result", sent=False, prefix="models.")

    def answer(self) -> tuple[str, str]:
        """The return type, and the statement that gives it."""
        successes = [r for status, r in self.operation["responses"].items() if status[0] == "2"]
        contents = {k: v for r in successes for k, v in r.get("content", {}).items()}
        if "101" in self.operation["responses"]:
            return "AsyncTunnel", "return await self._transport.upgraded(call)"
        if not contents:
            return "None", "await self._transport.read(call)"
        if TEXT in contents:
            return "str", "return (await self._transport.read(call)).decode()"
        if "image/png" in contents:
            return "bytes", "return await self._transport.read(call)"
        if contents.keys() == {EVENTS}:
            return "AsyncGenerator[dict[str, Any], None]", "return self._transport.events(call)"
        if JSON not in contents:
            return "AsyncGenerator[bytes, None]", "return self._transport.chunks(call)"

        schema = contents[JSON]["schema"]
        fields = self.models.resolved(schema)["properties"]
        key = next(iter(fields))
        items = fields[key].get("items") if fields.keys() <= {key, "nextCursor"} else None
        hint = self.hint(items or schema)
        if "nextCursor" in fields and items:
            pages = f"self._transport.items(call, {key!r}, {hint})"
            return f"AsyncGenerator[{hint}, None]", f"return {pages}"

        value = "await self._transport." + (f"listed(call, {key!r})" if items else "json(call)")
        if EVENTS in contents and "201" in self.operation["responses"]:
            callbacks = ["on_progress"] + ["on_log"] * (self.operation["operationId"] in LOGGING)
            self.keywords += [f"{name}: OnText = None" for name in callbacks]
            value = f"(await self._transport.made(call, {', '.join(callbacks)}))"
            value += "" if items else "[0]"
        hint = f"list[{hint}]" if items else hint
        return hint, f"return decode({hint}, {value})"

    def source(self) -> str:
        hint, statement = self.answer()
        parameters = self.parameters + (["*", *self.keywords] if self.keywords else [])
        parameters += [f"**options: Unpack[{self.options}]"] if self.options else []
        is_public = self.operation.get("security") == []
        call = ", ".join(self.call + (["needs_key=False"] if is_public else []))
        define = "async def" if "await " in statement else "def"
        text = docstring(self.operation["summary"] + ".", self.operation.get("description"))
        name = snake(self.operation["operationId"])
        return (
            f"    {define} {name}({', '.join(parameters)}) -> {hint}:\n"
            f"        {text}\n        call = Call({call}){self.once}\n        {statement}\n"
        )


def query_schema(parameters: list[Schema]) -> Schema:
    def schema_of(parameter: Schema) -> Schema:
        if parameter["name"] == "path":
            return {"$ref": "#/components/schemas/Bytes", "description": "A path in the sandbox."}
        remark = {key: parameter[key] for key in parameter.keys() & {"description"}}
        schema = parameter["schema"]
        if "x-repeatable" in parameter:
            schema = {"type": "array", "items": schema}
        return dict(RICHER.get(parameter["name"], schema)) | remark

    return {
        "type": "object",
        "properties": {parameter["name"]: schema_of(parameter) for parameter in parameters},
        "required": [parameter["name"] for parameter in parameters if parameter.get("required")],
    }


def operations_module(description: Schema, models: Models) -> str:
    methods = []
    for path, item in description["paths"].items():
        for verb, operation in item.items():
            if verb != "parameters":
                parameters = item.get("parameters", []) + operation.get("parameters", [])
                method = Method(models, verb, path, operation | {"parameters": parameters})
                methods.append(method.source())
    return "\n".join([HEADER, *methods])
