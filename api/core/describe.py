"""describe.py OPENAPI TOOLS FOLDER: writes what sbxd knows its operations by.

operations.c is their table, with the schemas that requests are checked against, and operations.h
declares their functions. catalog.json describes them and the MCP tools to a model.

References are followed and allOf is merged here, so that the daemon's check stays small.
"""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

Schema = dict[str, Any]

JSON = "application/json"
# What api/model/schema.c enforces, and what needs no enforcing.
CHECKED = {
    *("type", "enum", "const", "oneOf", "minimum", "maximum", "minLength", "maxLength", "pattern"),
    *("items", "minItems", "maxItems", "properties", "required", "additionalProperties"),
    *("propertyNames", "maxProperties", "x-maxBytes", "x-not", "x-rule"),
}
REMARKS = {"description", "default", "format", "contentEncoding"}
NESTED = {"items", "propertyNames", "additionalProperties"}
TYPE_NAMES = {str: "string", int: "integer", bool: "boolean", type(None): "null"}
TABLE = """#include "api/core/operation.h"
#include "api/model/objects/scopes.h"

struct operation operations[] = {
%s\t{ 0 },
};
"""
BYTES_SENT = {
    "content": {"type": "string", "description": "The body, as text."},
    "contentBase64": {"type": "string", "description": "Or as base64."},
}
BYTES_RECEIVED = {
    "type": "object",
    "properties": {
        "text": {"type": "string", "description": "The bytes, if they are text."},
        "base64": {"type": "string", "description": "Otherwise."},
    },
}


def followed(api: Schema, item: Schema) -> Schema:
    if "$ref" not in item:
        return item
    section, name = item["$ref"].split("/")[-2:]
    own = {key: value for key, value in item.items() if key != "$ref"}
    return followed(api, api["components"][section][name]) | own


def flattened(api: Schema, given: Schema) -> Schema:
    schema = dict(followed(api, given))
    if "allOf" in schema:
        parts = [flattened(api, part) for part in schema.pop("allOf")] + [schema]
        schema = schema | {
            "type": "object",
            "properties": {k: v for part in parts for k, v in part.get("properties", {}).items()},
            "required": [name for part in parts for name in part.get("required", [])],
        }
    if "unevaluatedProperties" in schema:
        schema["additionalProperties"] = schema.pop("unevaluatedProperties")
    if unknown := schema.keys() - CHECKED - REMARKS:
        sys.exit(f"describe.py: schema.c does not check {sorted(unknown)}")
    for key in schema.keys() & NESTED:
        schema[key] = schema[key] and flattened(api, schema[key])
    if "oneOf" in schema:
        schema["oneOf"] = [flattened(api, one) for one in schema["oneOf"]]
    if "properties" in schema:
        schema["properties"] = {k: flattened(api, v) for k, v in schema["properties"].items()}
    return schema


def closed_object(properties: Schema, required: list[str]) -> Schema:
    fields = {"properties": properties, "required": required}
    return {"type": "object"} | fields | {"additionalProperties": False}


def output_of(api: Schema, operation: Schema) -> Schema:
    successes = [r for status, r in operation["responses"].items() if status[0] == "2"]
    contents = {k: v for r in successes for k, v in r.get("content", {}).items()}
    if JSON in contents:
        return flattened(api, contents[JSON]["schema"])
    return BYTES_RECEIVED if contents else {"type": "null"}


def with_parts_changed(schema: Schema, change: Callable[[Any], Any]) -> Schema:
    parts = {key: change(schema[key]) for key in schema.keys() & NESTED}
    if "oneOf" in schema:
        parts["oneOf"] = [change(one) for one in schema["oneOf"]]
    if "properties" in schema:
        parts["properties"] = {k: change(v) for k, v in schema["properties"].items()}
    return schema | parts


def without_remarks(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    kept = {key: value for key, value in schema.items() if key not in REMARKS}
    return with_parts_changed(kept, without_remarks)


def for_models(schema: Any) -> Any:
    """Some models' clients refuse a keyword that they do not know, or a schema with no type."""
    if not isinstance(schema, dict):
        return schema
    kept = {key: value for key, value in schema.items() if not key.startswith("x-")}
    kept = with_parts_changed(kept, for_models)
    values = kept.get("enum", [kept["const"]] if "const" in kept else [])
    types = sorted({TYPE_NAMES[type(value)] for value in values})
    return ({"type": types if types[1:] else types[0]} if types else {}) | kept


def parameter_schema(api: Schema, parameter: Schema) -> Schema:
    schema = flattened(api, parameter["schema"])
    if parameter["in"] == "path" and schema["type"] == "string":
        schema = {"minLength": 1} | schema
    if most := parameter.get("x-repeatable"):
        schema = schema | {"type": [schema["type"], "array"], "items": schema, "maxItems": most}
    remarks = {key: parameter[key] for key in parameter.keys() & {"description"}}
    return schema | remarks | {"x-in": parameter["in"]}


def streams_body(operation: Schema) -> bool:
    contents = operation.get("requestBody", {}).get("content")
    return bool(contents) and JSON not in contents


def input_of(api: Schema, path: str, operation: Schema) -> Schema:
    """One object: the path's parameters in their order, the others, and the body's fields."""
    shared = api["paths"][path].get("parameters", [])
    parameters = [followed(api, p) for p in shared + operation.get("parameters", [])]
    if [p["name"] for p in parameters if p["in"] == "path"] != re.findall(r"{(\w+)}", path):
        sys.exit(f"describe.py: list the parameters of {path} in their order there")
    properties = {p["name"]: parameter_schema(api, p) for p in parameters}
    contents = operation.get("requestBody", {}).get("content", {})
    body = flattened(api, contents[JSON]["schema"]) if JSON in contents else {}
    fields = body.get("properties", {})
    if clashes := fields.keys() & properties.keys():
        sys.exit(f"describe.py: {operation['operationId']} has {sorted(clashes)} twice")
    required = [p["name"] for p in parameters if p.get("required")] + body.get("required", [])
    return closed_object(properties | fields, required)


def snake_case(name: str) -> str:
    return re.sub("([A-Z])", r"_\1", name).lower()


def function_of(operation: Schema) -> str:
    return "op_" + snake_case(operation.get("x-function", operation["operationId"]))


def table_row(api: Schema, method: str, path: str, operation: Schema) -> str:
    traits = [
        *operation.get("x-traits", []),
        *["public"] * (operation.get("security") == []),
        *["streamsBody"] * streams_body(operation),
    ]
    if "public" not in traits and not operation.get("x-scopes"):
        sys.exit(f"describe.py: {operation['operationId']} needs x-scopes")
    schema = without_remarks(input_of(api, path, operation))
    members = [
        json.dumps(operation["operationId"]),
        json.dumps(method.upper()),
        json.dumps(re.sub(r"{\w+}", "{}", path)),
        function_of(operation),
        " | ".join(f"SCOPE_{scope.upper()}" for scope in operation.get("x-scopes", [])) or "0",
        " | ".join(f"TRAIT_{snake_case(trait).upper()}" for trait in traits) or "0",
        max(status for status in operation["responses"] if status[0] in "12"),
        json.dumps(json.dumps(schema, separators=(",", ":"))),
        "NULL",
    ]
    return f"\t{{ {', '.join(members)} }},\n"


def describe(api: Schema, method: str, path: str, operation: Schema) -> Schema:
    taken = input_of(api, path, operation)
    fields = {k: v for k, v in taken["properties"].items() if v.get("x-in") != "header"}
    taken["properties"] = fields | (BYTES_SENT if streams_body(operation) else {})
    return {
        "operationId": operation["operationId"],
        "method": method.upper(),
        "path": path,
        "summary": operation["summary"],
        "description": " ".join(operation.get("description", "").split()),
        "input": for_models(taken),
        "output": for_models(output_of(api, operation)),
    }


def describe_tool(operations: Schema, name: str, tool: Schema) -> Schema:
    offered = operations[tool["operation"]]["input"]["properties"] if "operation" in tool else {}
    takes = {name: own or {} for name, own in tool["takes"].items()}
    properties = {k: own if "type" in own else offered[k] | own for k, own in takes.items()}
    return {
        "operation": tool.get("operation"),
        "definition": {
            "name": name,
            "title": tool["title"],
            "description": " ".join(tool["description"].split()),
            "inputSchema": closed_object(properties, tool.get("required", [])),
            "annotations": {
                f"{hint}Hint": hint in tool["hints"]
                for hint in ("readOnly", "destructive", "idempotent", "openWorld")
            },
        },
    }


def main() -> None:
    api, tools = (yaml.safe_load(Path(name).read_text()) for name in sys.argv[1:3])
    folder = Path(sys.argv[3])
    listed = [
        (method, path, operation)
        for path, item in api["paths"].items()
        for method, operation in item.items()
        if method != "parameters"
    ]
    functions = sorted({function_of(operation) for _, _, operation in listed})
    declarations = "".join(f"void {name}(struct call *call);\n" for name in functions)
    rows = "".join(table_row(api, *each) for each in listed)
    operations = {each[2]["operationId"]: describe(api, *each) for each in listed}
    described = {name: describe_tool(operations, name, tool) for name, tool in tools.items()}
    catalog = json.dumps({"operations": operations, "tools": described}, separators=(",", ":"))
    (folder / "operations.h").write_text(f"#pragma once\n\nstruct call;\n\n{declarations}")
    (folder / "operations.c").write_text(TABLE % rows)
    (folder / "catalog.json").write_text(catalog)


main()
