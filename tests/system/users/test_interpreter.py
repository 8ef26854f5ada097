"""The stock image "interpreter", in real guests."""

import base64
import json

import pytest
from harness.sandbox import Sandbox

pytestmark = pytest.mark.long
DRAW = "import random, numpy, uuid; print(random.random(), numpy.random.rand(), uuid.uuid4())"


def run(daemon, sandbox, code, **options):
    result = daemon.post(sandbox, "code", code=code, **options)
    assert not result["error"], result
    return result["stdout"].strip()


def call_tool(daemon, name, **arguments):
    call = {"name": name, "arguments": arguments}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    with daemon.open("POST", "/mcp", request) as answer:
        return json.load(answer)["result"]


@pytest.fixture
def box(daemon, interpreter):
    return Sandbox(daemon, image="interpreter", memoryMib=1024, env={"OWN": "first"})


def test_a_fork_has_the_variables_and_each_copy_draws_its_own_numbers(daemon, box):
    run(daemon, box.id, "x = 42")
    run(daemon, box.id, "let y = 7; Math.random()", language="javascript")
    run(daemon, box.id, "z=9; : $RANDOM", language="bash")
    copies = [box.id, *daemon.fork(box.id, count=2, env={"OWN": "copy"})]
    shown = [run(daemon, each, "import os; print(x, os.environ['OWN'])") for each in copies]
    assert shown == ["42 first", "42 copy", "42 copy"]
    fresh = [daemon.create(image="interpreter", memoryMib=1024) for _ in range(2)]
    assert len({word for each in copies + fresh for word in run(daemon, each, DRAW).split()}) == 15
    for language, code, kept in [
        ("javascript", "console.log(y, Math.random())", "7"),
        ("bash", "echo $z $RANDOM$RANDOM", "9"),
    ]:
        said = [run(daemon, each, code, language=language).split() for each in copies]
        assert [each[0] for each in said] == [kept] * 3 and len({each[1] for each in said}) == 3


def test_a_command_in_bash_is_interrupted_and_a_kernel_that_dies_starts_again(daemon, box):
    run(daemon, box.id, "z=9", language="bash")
    for endless in ("sleep 999", "while :; do :; done"):
        assert daemon.post(box.id, "code", code=endless, language="bash", timeoutMs=1500)[
            "timedOut"
        ]
    assert run(daemon, box.id, "echo $z", language="bash") == "9"
    assert (
        daemon.post(box.id, "code", code="import os; os._exit(1)")["error"]["name"] == "KernelDied"
    )
    assert run(daemon, box.id, "print(1)") == "1"


def test_sbx_code_and_the_mcp_tool_give_pictures(daemon, box, tmp_path):
    plot = "import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.show()"
    daemon.sbx("code", box.id, "-c", plot, "--save", tmp_path)
    assert [each.read_bytes()[:4] for each in tmp_path.iterdir()] == [b"\x89PNG"]
    made = call_tool(daemon, "create_sandbox", image="interpreter", memoryMib=1024)
    sandbox = made["structuredContent"]["id"]
    content = call_tool(daemon, "run_code", sandbox=sandbox, code=plot)["content"]
    (picture,) = (each for each in content if each["type"] == "image")
    assert base64.b64decode(picture["data"]).startswith(b"\x89PNG")
    svg = "%config InlineBackend.figure_formats = ['svg']\nplt.plot([1]); plt.show()"
    assert "<svg" in daemon.post(box.id, "code", code=svg)["results"][0]["svg"]


def test_an_image_without_it_says_which_to_use(daemon):
    error = daemon.open("POST", f"/v1/sandboxes/{daemon.create()}/code", {"code": "1"})
    assert error.status == 400 and b'image \\"interpreter\\"' in error.read()
