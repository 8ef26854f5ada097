"""The API's routes, as its OpenAPI file has them."""

import re
from collections import namedtuple

import yaml
from clients.monitor import BUILD

Route = namedtuple("Route", "method pattern scopes traits")
API = yaml.load((BUILD.parent / "api/openapi.yaml").read_text(), yaml.CSafeLoader)
ROUTES = [
    Route(
        method.upper(),
        re.sub(r"{\w+}", "{}", path),
        set(operation.get("x-scopes", [])),
        {*operation.get("x-traits", []), *["public"] * ("security" in operation)},
    )
    for path, item in API["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
]
