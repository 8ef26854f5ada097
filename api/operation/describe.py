"""describe.py OPENAPI TOOLS: prints the JSON that sbxd knows its operations and MCP tools by.

References are followed and allOf is merged here, so that the daemon's check stays small.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

import yaml

Schema = dict[str, Any]

JSON = "application/json"
# What api/operation/schema.c enforces, and what needs no enforcing.
CHECKED = {
    *("type", "enum", "const", "oneOf", "minimum", "maximum", "minLength", "maxLength", "pattern"),
    *("items", "minItems", "maxItems", "properties", "required", "additionalProperties"),
    *("propertyNames", "maxProperties"),
}
REMARKS = {"description", "default", "format", "contentEncoding"}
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
    for key in schema.keys() & {"items", "propertyNames", "additionalProperties"}:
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


def describe(api: Schema, method: str, path: str, operation: Schema) -> Schema:
    """Its input is one object: the path's parameters, the query's, and the body's fields."""
    shared = api["paths"][path].get("parameters", [])
    listed = [followed(api, p) for p in shared + operation.get("parameters", [])]
    parameters = [p for p in listed if p["in"] in ("path", "query")]
    properties = {
        p["name"]: flattened(api, p["schema"]) | {k: p[k] for k in p.keys() & {"description"}}
        for p in parameters
    }
    contents = operation.get("requestBody", {}).get("content", {})
    body = flattened(api, contents[JSON]["schema"]) if JSON in contents else {}
    fields = body.get("properties", BYTES_SENT if contents else {})
    if clashes := fields.keys() & properties.keys():
        sys.exit(f"describe.py: {operation['operationId']} has {sorted(clashes)} twice")
    required = [p["name"] for p in parameters if p.get("required")] + body.get("required", [])
    return {
        "operationId": operation["operationId"],
        "method": method.upper(),
        "path": path,
        "pattern": re.sub(r"{\w+}", "{}", path),
        "summary": operation["summary"],
        "description": " ".join(operation.get("description", "").split()),
        "input": closed_object(properties | fields, required),
        "inQuery": [p["name"] for p in parameters if p["in"] == "query"],
        "body": "json" if body else "bytes" if contents else None,
        "output": output_of(api, operation),
    }


def describe_tool(operations: Schema, name: str, tool: Schema) -> Schema:
    offered = operations[tool["operation"]]["input"]["properties"] if "operation" in tool else {}
    properties = {k: offered.get(k, {}) | (own or {}) for k, own in tool["takes"].items()}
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
    api, tools = (yaml.safe_load(Path(name).read_text()) for name in sys.argv[1:])
    operations = {
        operation["operationId"]: describe(api, method, path, operation)
        for path, item in api["paths"].items()
        for method, operation in item.items()
        if method != "parameters"
    }
    described = {name: describe_tool(operations, name, tool) for name, tool in tools.items()}
    json.dump({"operations": operations, "tools": described}, sys.stdout, separators=(",", ":"))


main()
