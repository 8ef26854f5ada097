"""Holds what the tests send and get against the OpenAPI files."""

import functools
import re

import jsonschema
import yaml
from clients.monitor import BUILD, Monitor

JSON = "application/json"


class Description(dict):
    def __init__(self, document):
        super().__init__(document)
        self.validators = {}

    @classmethod
    def read(cls, path):
        return cls(yaml.load((BUILD.parent / path).read_text(), yaml.CSafeLoader))

    @functools.cached_property
    def router(self):
        """One group for each path."""
        return re.compile("|".join(f"({re.sub('{.*?}', '[^/]+', path)})" for path in self["paths"]))

    def find(self, method, path):
        match = self.router.fullmatch(path.split("?")[0])
        return match and list(self["paths"].values())[match.lastindex - 1].get(method.lower())

    def inlined(self, part):
        """Following each reference anew for each answer is slow in the lab."""
        if isinstance(part, list):
            return [self.inlined(each) for each in part]
        if not isinstance(part, dict):
            return part
        own = {key: self.inlined(value) for key, value in part.items() if key != "$ref"}
        if "$ref" not in part:
            return own
        named = self.inlined(functools.reduce(dict.get, part["$ref"].split("/")[1:], self))
        return own | {"allOf": [named, *own.get("allOf", [])]} if own else named

    def validate(self, value, schema):
        if (key := repr(schema)) not in self.validators:
            self.validators[key] = jsonschema.Draft202012Validator(self.inlined(schema))
        self.validators[key].validate(value)

    def check_answers(self, method, path, status, content_type, values):
        operation = self.find(method, path)
        response = operation["responses"].get(str(status)) if operation else None
        if response is None:
            assert status >= 400, f"{method} {path} does not document status {status}"
            response = self["components"]["responses"]["Error"]
        for value in values:
            self.validate(value, response["content"][content_type]["schema"])


MONITOR_API = Description.read("api/monitor-openapi.yaml")


class CheckedMonitor(Monitor):
    """Checks each form of call that succeeds. Only once, since that is slow in the lab."""

    checked = set()  # noqa: RUF012

    def call(self, method, route, body=None, fds=None):
        answer = super().call(method, route, body, fds)
        if (form := (method, route, *(body or ()), *(answer or ()))) not in self.checked:
            self.checked.add(form)
            if answer:
                MONITOR_API.check_answers(method, route, 200, JSON, [answer])
            else:
                content = MONITOR_API.find(method, route)["requestBody"]["content"]
                MONITOR_API.validate(body or {}, content[JSON]["schema"])
        return answer
