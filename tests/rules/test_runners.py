"""The runners of executed code, under this machine's own Python and Node."""

import json
import subprocess
import sys

import pytest
from clients.monitor import BUILD, TIMEOUT

RUNNERS = {"py": [sys.executable, "-uc"], "cjs": ["node", "-e"]}


def run(language, code):
    """Gives the kind of the runner's last line, and its value."""
    runner = (BUILD.parent / f"api/core/execute/runner.{language}").read_text()
    argv = ["sh", "-c", 'exec "$@" 3>&1', "sh", *RUNNERS[language], runner]
    sent = b"%08d%s" % (len(code.encode()), code.encode())
    kind, value = subprocess.check_output(argv, input=sent, timeout=TIMEOUT).split(b" ", 1)
    return kind.decode(), json.loads(value)


@pytest.mark.parametrize(
    ("language", "code", "value"),
    [
        ("py", "from math import *\npi = floor(pi)\nreturn pi", 3),
        ("py", "e = 1\nif e:\n  from math import*\nn: int = ceil(e)\nreturn n", 3),
        ("py", "n = 1\ndef f():\n  global n\n  n += 1\nf()\nreturn n", 2),
        ("py", "from os import *\nn = 1\ndef f():\n  nonlocal n\n  n = sep\nf()\nreturn n", "/"),
        ("py", "from __future__ import annotations\ndef f(a: b): return 1\nreturn f(0)", 1),
        (
            "cjs",
            'import * as p from "path"; import q, { sep as s } from "path"\n'
            "return p.sep + q.sep + s",
            "///",
        ),
        (
            "cjs",
            "const text = `\nimport a from 'b'`;\nimport 'os';\nreturn text",
            "\nimport a from 'b'",
        ),
    ],
)
def test_code_may_be_written_as_a_script_is(language, code, value):
    assert run(language, code) == ("value", value)


@pytest.mark.parametrize(
    ("language", "code", "place"),
    [
        ("py", "from math import *\n\nsqrt(-1)", '"<code>", line 3'),
        ("py", "\nfrom nowhere import *", '"<code>", line 2'),
        ("py", "\na = = 1", '"<code>", line 2'),
        ("cjs", "null.a", "<code>:1:6"),
        (
            "cjs",
            'import {\n  sep,\n} from\n"path";\nfunction f() {\n  null.a;\n}\nf()',
            "<code>:6:8",
        ),
        ("cjs", "\nlet a = = 1", "<code>:2\nlet a = = 1"),
        ("cjs", "\nimport from", "<code>:2\n"),
        ("cjs", "await new Promise(() => setTimeout(() => {\n  null.a;\n}))", "<code>:2:8"),
    ],
)
def test_an_error_has_the_line_of_the_users_code(language, code, place):
    kind, message = run(language, code)
    assert kind == "error" and place in message
