"""Python types for schemas: dataclasses for what is received, TypedDicts for what is sent."""

import keyword
import re
from typing import Any

Schema = dict[str, Any]

HEADER = '''"""What the daemon answers with, and the options that it takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import PurePath
from typing import Any, Literal, Required, TypedDict
'''
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
# The plain names belong to the classes that act.
RENAMED = {"Sandbox": "SandboxInfo", "Result": "GatheredResult", "Volume": "VolumeInfo"}
# Kept out of repr, and so out of logs and tracebacks.
CONFIDENTIAL = {"secret", "token", "accessUrl", "recoveryCode", "code"}
# Options whose text is a path in a sandbox.
PATHS = {"cwd", "path", "leaveOut", "keep"}


def snake(name: str) -> str:
    name = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)
    return f"{name}_" if keyword.iskeyword(name) else name


def capitalized(name: str) -> str:
    return name[0].upper() + name[1:]


def docstring(*paragraphs: str | None) -> str:
    return repr("\n\n".join(text.strip() for text in paragraphs if text))


class Models:
    def __init__(self, description: Schema) -> None:
        self.description = description
        self.classes: dict[str, str] = {}

    def module(self) -> str:
        return "\n\n".join([HEADER, *self.classes.values()])

    def resolved(self, schema: Schema) -> Schema:
        """With its reference followed, and the parts of an allOf merged."""
        if "$ref" in schema:
            section, name = schema["$ref"].split("/")[-2:]
            own = {key: value for key, value in schema.items() if key != "$ref"}
            return self.resolved(self.description["components"][section][name]) | own
        if "allOf" not in schema:
            return schema
        parts = [*map(self.resolved, schema["allOf"]), schema]
        return {
            "type": "object",
            "properties": {k: v for part in parts for k, v in part.get("properties", {}).items()},
            "required": [name for part in parts for name in part.get("required", [])],
        }

    def hint(self, schema: Schema, name: str, *, sent: bool, prefix: str = "") -> str:
        """Defines the classes that it needs. One that the schema does not name is called name."""
        if "$ref" in schema:
            name = schema["$ref"].rsplit("/", 1)[1]
            if name == "Bytes":
                return "str | bytes | PurePath" if sent else "str | bytes"
            name = f"{name}Options" if sent else RENAMED.get(name, name)
        schema = self.resolved(schema)
        kind = schema.get("type")

        def inner(part: Schema, suffix: str = "") -> str:
            return self.hint(part, name + suffix, sent=sent, prefix=prefix)

        if "oneOf" in schema:
            return " | ".join(map(inner, schema["oneOf"]))
        if isinstance(kind, list):
            return " | ".join(inner(schema | {"type": one}) for one in kind)
        if choices := schema.get("enum", [schema["const"]] if "const" in schema else None):
            return f"Literal{choices!r}"
        if kind == "array":
            return f"{'Sequence' if sent else 'list'}[{inner(schema['items'], 'Item')}]"
        if kind == "object" and "properties" in schema:
            if name not in self.classes:
                define = self.typed_dict if sent else self.dataclass
                self.classes[name] = define(schema, name)
            return prefix + name
        if kind == "object":
            values = schema.get("additionalProperties")
            value_hint = inner(values, "Value") if values else "Any"
            return f"{'Mapping' if sent else 'dict'}[str, {value_hint}]"
        if kind == "string" and schema.get("contentEncoding") == "base64":
            return "bytes"
        if kind == "string" and schema.get("format") == "date-time":
            return "datetime"
        return SCALARS[kind] if kind else "Any"

    def typed_dict(self, schema: Schema, name: str) -> str:
        lines = [f"class {name}(TypedDict, total=False):"]
        for key, value in schema["properties"].items():
            hint = self.hint(value, name + capitalized(key), sent=True)
            if key.endswith("Ms"):
                hint += " | timedelta"
            if key in PATHS and "PurePath" not in hint:
                hint = hint.replace("str", "str | PurePath")
            hint = f"Required[{hint}]" if key in schema.get("required", []) else hint
            lines += self.member(f"{snake(key)}: {hint}", value)
        return "\n".join(lines) + "\n"

    def dataclass(self, schema: Schema, name: str) -> str:
        lines = ["@dataclass(frozen=True, slots=True)", f"class {name}:"]
        for key, value in schema["properties"].items():
            hint = self.hint(value, name + capitalized(key), sent=False)
            if key not in schema.get("required", []) and "None" not in hint:
                hint += " | None"
            if key in CONFIDENTIAL or value.get("format") == "password":
                hint += " = field(repr=False)"
            lines += self.member(f"{snake(key)}: {hint}", value)
        return "\n".join(lines) + "\n"

    def member(self, declaration: str, schema: Schema) -> list[str]:
        remark = self.resolved(schema).get("description")
        return [f"    {declaration}", *([f"    {docstring(remark)}"] if remark else [])]
