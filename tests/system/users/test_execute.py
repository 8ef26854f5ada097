"""The tool execute, with the image of 'sbx image build code'."""

import json

import jwt
import pytest
from clients.monitor import BUILD
from harness.mcp_client import connected

pytestmark = pytest.mark.full
PATIENT = {"timeoutMs": 300000}


@pytest.fixture(scope="module")
def owner(node):
    account = node.new_account()
    account.sbx("image", "import", "code", BUILD / "tests/code.tar")
    yield account
    account.call("POST", "/v1/account/erase", {"confirm": account.account["id"]}, 204)


@pytest.fixture
def execute(owner):
    with connected(owner, "stdio") as session:

        def run(code, language="python", **options):
            result = session.result("execute", code=code, language=language, **PATIENT | options)
            assert result.is_error == bool(result.structured_content["error"])
            return result.structured_content

        yield run


def test_javascript_gives_its_value_and_logs_and_calls_the_api(execute):
    token = jwt.encode({"a": 1}, "s" * 32)
    code = f"""console.log("é"); console.error("two");
        await new Promise((done) => setTimeout(done, 1));
        const {{ claims }} = await api.call("decodeJwt", {{ token: "{token}" }});
        const refused = await api.call("createSandbox", {{}}).catch((error) => error.code);
        return [claims, refused];"""
    assert execute(code, "javascript") == {
        "value": [{"a": 1}, "operation_not_allowed"],
        "error": None,
        "logs": "é\ntwo\n",
        "logsTruncated": False,
        "calls": 2,
    }
    error = execute("throw new TypeError('no')", "javascript")["error"]
    assert error["code"] == "exception" and error["message"].startswith("TypeError: no")


def test_python_does_the_same(execute):
    code = """
print('''a
b''')
try:
    await api.call("createKey", {"name": "k"})
except ApiError as error:
    return [error.code, (await api.call("listImages"))["images"][-1]["name"]]
"""
    result = execute(code)
    assert (result["value"], result["logs"]) == (["operation_not_allowed", "code"], "a\nb\n")
    assert "line 2" in execute("a = 0\n1 / a")["error"]["message"]


def test_imports_work_and_errors_have_the_codes_own_lines(execute):
    assert execute("from math import *\nreturn floor(pi)")["value"] == 3
    code = 'import { sep } from "path";\nthrow new Error(sep);'
    assert "<code>:2:7" in execute(code, "javascript")["error"]["message"]


def test_nothing_is_left_for_the_next_call(owner, execute):
    code = """
import os
found = [os.path.exists(place) for place in ("/tmp/left", "/dev/shm/left")]
open("/tmp/left", "w"), open("/dev/shm/left", "w"), os.sync()
return [found, os.urandom(8).hex()]
"""
    first, second = execute(code)["value"], execute(code)["value"]
    assert first[0] == second[0] == [False, False] and first[1] != second[1]
    assert owner.sandboxes() == []


def test_a_raw_socket_has_no_device_and_vsock_leads_nowhere(execute):
    code = r"""
import os, socket, struct
def attempt(action):
    try:
        return action()
    except OSError as error:
        return error.strerror
def through_vsock(port, data):
    with socket.socket(socket.AF_VSOCK) as link:
        link.settimeout(60)
        link.connect((socket.VMADDR_CID_HOST, port))
        link.sendall(data)
        return link.recv(999).decode("latin-1")
frame = struct.pack("<BBHI", 1, 3, 0, 0)
request = b"GET /v1/sandboxes/self HTTP/1.1\r\nAuthorization: Bearer a\r\n\r\n"
return {
    "uid": os.getuid(),
    "devices": socket.if_nameindex(),
    "raw": attempt(lambda: socket.socket(socket.AF_PACKET, socket.SOCK_RAW).bind(("eth0", 0))),
    "vsock": [
        attempt(lambda: through_vsock(port, data))
        for port in (1024, 1025, 1026) for data in (frame, request)
    ],
}
"""
    found = execute(code)["value"]
    assert (found["uid"], found["devices"], found["raw"]) == (0, [[1, "lo"]], "No such device")
    assert set(found["vsock"]) <= {"", "Connection reset by peer", "Broken pipe"}


@pytest.mark.parametrize(
    ("language", "code", "error"),
    [
        ("python", "all = []\nwhile True: all.append(b'a' * 2**24)", "memory_limit"),
        ("python", "return bytearray(2**40)", "memory_limit"),
        (
            "javascript",
            "for (const all = []; ; ) all.push(Array(2 ** 21).fill(0.5))",
            "memory_limit",
        ),
        ("python", "while True: await api.call('getStatus')", "call_limit"),
        ("python", "return 'a' * 2**18", "result_limit"),
        ("python", "await api.call('decodeJwt', {'token': 'a' * 2**20})", "input_limit"),
    ],
)
def test_each_limit_has_its_own_error(execute, language, code, error):
    result = execute(code, language)
    assert result["error"]["code"] == error, result
    assert result["calls"] == (100 if error == "call_limit" else 0)


def test_an_endless_loop_is_ended(execute):
    error = execute("while True: pass", timeoutMs=5000)["error"]
    assert error["code"] == "time_limit" and "5000 ms" in error["message"]


def test_the_command_line_prints_the_value_and_nothing_is_logged(owner, tmp_path):
    (tmp_path / "a.py").write_text("print('a-log'); return {'a-value': 1}")
    result = owner.sbx("execute", "--timeout", "5m", tmp_path / "a.py")
    assert (json.loads(result.stdout), result.stderr) == ({"a-value": 1}, b"a-log\n")
    kept = (owner.home / "daemon.log").read_text() + str(owner.call("GET", "/v1/audit"))
    assert "/v1/execute" in kept and "a-log" not in kept and "a-value" not in kept
