"""The host's side of executed code, against a guest whose runner is a script that says anything."""

import base64
import io
import json
import tarfile
from pathlib import Path

import pytest
from harness.common import eventually
from harness.leftovers import is_at_rest

RUNNER = b"""#!/bin/sh
receive() { read -r -n 8 size; head -c "$(expr "$size" + 0)"; }
say() { printf '%s\\n' "$*" >&3; }
call() { say "call {\\"operationId\\":\\"$1\\",\\"input\\":${2:-{\\}}}"; receive; }
letters() { head -c "$1" /dev/zero | tr '\\0' a; }
eval "$(receive)"
"""
FLAGS = ["--mcp-operations", "createSandbox,exec,hostPort", "--mcp-allow"]


@pytest.fixture(scope="module")
def with_image(shared_daemon):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, data in {"sh": Path("/bin/busybox").read_bytes(), "node": RUNNER}.items():
            entry = tarfile.TarInfo(f"bin/{name}")
            entry.size, entry.mode = len(data), 0o755
            tar.addfile(entry, io.BytesIO(data))
    assert "sbx image build code" in shared_daemon.error(409, "POST", "/v1/execute", {"code": ""})
    shared_daemon.call("PUT", "/v1/images/code", archive.getvalue(), 201)
    # The first use makes a template, whose progress must not get into the answer.
    first = shared_daemon.call("POST", "/v1/execute", {"code": "say value 1"}, events=True)
    assert first["value"] == 1
    yield
    shared_daemon.call("DELETE", "/v1/images/code", status=204)


@pytest.fixture
def execute(daemon, with_image):
    def run(script, caller=daemon, **options):
        return caller.call("POST", "/v1/execute", {"code": script, "timeoutMs": 300000} | options)

    return run


@pytest.fixture
def calls(execute):
    """Gives what the host answers to each."""

    def run(*all, **options):
        made = ",".join(f"$(call {name} '{json.dumps(input)}')" for name, input in all)
        result = execute(f'say "value [{made}]"', **options)
        assert result["calls"] == len(all), result
        return result["value"]

    return run


def call_tool(daemon, name, **arguments):
    params = {"name": name, "arguments": arguments}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    with daemon.open("POST", "/mcp", message) as response:
        return json.load(response)["result"]["structuredContent"]


def test_the_vm_has_no_network_device_and_no_secret_and_is_gone_afterwards(daemon, execute):
    daemon.call("POST", "/v1/environments", {"name": "e", "variables": {"A": "hidden"}}, 201)
    daemon.call("PATCH", "/v1/account", {"defaultEnvironment": "e"})
    try:
        script = (
            "ls /sys/class/net; cat /sys/bus/pci/devices/*/class; env; touch /left; say value 1"
        )
        logs = execute(script)["logs"]
    finally:
        daemon.call("PATCH", "/v1/account", {"defaultEnvironment": None})
        daemon.delete_each("environments")
    assert logs.startswith("lo\n0x") and "0x02" not in logs
    assert "hidden" not in logs and "sbx_" not in logs
    assert execute("[ -e /left ] || say value 9007199254740993")["value"] == 2**53 + 1
    eventually(lambda: is_at_rest(daemon), "nothing is left")


def test_each_call_is_checked_and_nothing_is_forwarded_as_written(daemon, sandbox, calls):
    answers = calls(
        ("getStatus", {}),
        ("inspectCaller", {}),
        ("deleteSandbox", {"sandbox": sandbox}),
        ("createKey", {"name": "k"}),
        ("GET", {}),
        ("getStatus", {"method": "DELETE"}),
        ("listSandboxes", {"limit": "1&x"}),
        ("getSandbox", {"sandbox": ""}),
        ("getSandbox", {"sandbox": "../keys"}),
        ("getSandbox", {"sandbox": "a HTTP/1.1\r\n\r\nGET /v1/keys"}),
        ("getSandbox", {"sandbox": sandbox}),
        ("listSandboxes", {}),
    )
    assert answers[0]["value"]["version"] and answers[1]["value"]["address"] == "127.0.0.1"
    assert [each["error"]["code"] for each in answers[2:-1]] == [
        *["operation_not_allowed"] * 2,
        "unknown_operation",
        *["invalid_input"] * 3,
        *["not_found"] * 3,
    ]
    assert answers[-1]["value"]["sandboxes"] == [] and daemon.key not in str(answers)
    assert daemon.get(sandbox)["state"] == "running"


def test_calls_have_the_scopes_of_the_key(daemon, calls):
    holder = daemon.new_key(scopes=["create", "exec"])
    (answer,) = calls(("inspectCaller", {}), caller=holder)
    assert answer["error"]["code"] == "forbidden" and "inspect" in answer["error"]["message"]


SLOW = pytest.mark.full
CALL = """call '{"operationId":"getStatus","input":{}}'"""


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("""say call '{"method":"DELETE","path":"/v1/keys/a"}'; sleep 999""", "bad_frame"),
        ('say "value \\"$(letters 262143)\\""', "result_limit"),
        pytest.param("say GET /v1/keys HTTP/1.1", "bad_frame", marks=SLOW),
        pytest.param("say value 1; say value 2", "bad_frame", marks=SLOW),
        pytest.param("cat /dev/zero >&3", "bad_frame", marks=SLOW),
        pytest.param(f"while :; do say {CALL}; done", "bad_frame call_limit", marks=SLOW),
        pytest.param("""say value '1,"error":null'""", "bad_value", marks=SLOW),
        pytest.param("printf 'value [1\\0,2]\\n' >&3", "bad_value", marks=SLOW),
        pytest.param("say value $(letters 9999 | tr a [)", "bad_value", marks=SLOW),
        pytest.param("printf 'call ' >&3; letters 2000000 >&3", "input_limit", marks=SLOW),
        pytest.param("exit 0", "exited", marks=SLOW),
    ],
)
def test_a_line_made_by_hand_ends_the_execution(execute, script, code):
    result = execute(script)
    assert result["error"]["code"] in code.split() and result["value"] is None


@SLOW
def test_answers_that_are_never_read_do_not_pile_up(execute):
    claims = base64.urlsafe_b64encode(json.dumps({"filler": "a" * 60000}).encode())
    token = f"eyJhbGciOiJub25lIn0.{claims.decode().rstrip('=')}."
    line = json.dumps({"operationId": "decodeJwt", "input": {"token": token}})
    result = execute(f"while :; do say call '{line}'; sleep 1; done")
    assert "before it had read" in result["error"]["message"] and result["calls"] < 100


def test_a_key_for_some_environments_is_not_offered_what_it_cannot_use(daemon):
    daemon.call("POST", "/v1/environments", {"name": "e"}, 201)
    try:
        holder = daemon.new_key(environments=["e"])
        with holder.open("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}) as it:
            names = [tool["name"] for tool in json.load(it)["result"]["tools"]]
        assert "run_command" in names and "execute" not in names
    finally:
        daemon.delete_each("environments")


def test_code_that_has_read_the_accounts_data_makes_no_inspection(calls):
    inspection = ("inspectHeaders", {"url": "http://127.0.0.1:1/"})
    before, _, after, local = calls(
        inspection, ("listSandboxes", {}), inspection, ("inspectCaller", {})
    )
    assert before["value"]["outcome"] == "probe_failed" and local["value"]
    assert after["error"]["code"] == "operation_not_allowed"


def test_what_a_private_port_has_answered_goes_to_no_other_site(daemon, sandbox, calls):
    url = daemon.call("PUT", f"/v1/sandboxes/{sandbox}/ports/80")["url"]
    urls = [url, f"{url}again", f"{url[:-1]}@127.0.0.1:1/", f"http://127.0.0.1:1/{url}"]
    answers = calls(*[("inspectHeaders", {"url": each}) for each in urls])
    assert ["value" in each for each in answers] == [True, True, False, False]


def test_a_long_call_is_read_like_a_short_one(execute):
    result = execute('say "value $(call decodeJwt "{\\"token\\":\\"$(letters 40000)\\"}")"')
    assert result["value"]["value"]["outcome"] == "negative"


def test_a_guests_escape_sequences_do_not_reach_the_terminal(daemon, with_image, sandbox):
    daemon.sh(sandbox, r"printf 'a\033[2Jb\n' >/dev/console")
    assert "a\\x1b[2Jb" in eventually(
        lambda: "2Jb" in (it := daemon.output("logs", sandbox)) and it, "it is logged"
    )
    code = r"""printf 'log\033[2J\n'; say 'error "\u001b]0;x"'"""
    said = daemon.sbx("execute", input=code.encode(), status=1).stderr
    assert said == b"log\\x1b[2J\nsbx: exception: \\x1b]0;x\n"
    assert daemon.output("execute", input=rb"""say 'value "\u009b"'""") == r'"\u009B"'


def test_time_and_logs_are_limited_by_the_host(execute):
    assert execute("while :; do :; done", timeoutMs=500)["error"]["code"] == "time_limit"
    result = execute('letters 70000; printf end; say "value \\"$(letters 262142)\\""')
    assert result["logs"] == f"{'a' * 32768}\n[... 4467 bytes left out ...]\n{'a' * 32765}end"
    assert result["logsTruncated"]
    assert len(result["value"]) == 262142


@SLOW
def test_a_client_that_leaves_ends_the_vm(daemon, with_image):
    connection, body = daemon.connection(), {"code": "sleep 999", "timeoutMs": 300000}
    headers = {"Authorization": f"Bearer {daemon.key}"}
    connection.request("POST", "/v1/execute", json.dumps(body), headers)
    eventually(lambda: [s["state"] for s in daemon.sandboxes()] == ["running"], "it runs")
    connection.close()
    eventually(lambda: is_at_rest(daemon), "nothing is left")


@SLOW
def test_the_operator_can_widen_what_tools_and_code_may_do(daemon, calls):
    other = daemon.create()
    daemon.call("POST", "/v1/environments", {"name": "e", "variables": {"A": "b"}}, 201)
    attempts = [
        ("exec", {"sandbox": other, "argv": ["echo", "hi"]}),
        ("createSandbox", {"name": "made", "environment": "e"}),
        ("hostPort", {"sandbox": "made", "port": 80, "public": True}),
    ]
    try:
        daemon.down()
        daemon.up(*FLAGS, "environments")
        unreached, made, unhosted = calls(*attempts)
        assert unreached["error"]["code"] == "not_found" and made["value"]["expiresAt"]
        assert "--mcp-allow public-ports" in unhosted["error"]["message"]
        assert (
            call_tool(daemon, "run_command", sandbox="made", command="echo $A")["stdout"] == "b\n"
        )
        daemon.down()
        daemon.up(*FLAGS, "other-sandboxes,public-ports")
        for each in (other, "made"):
            daemon.post(each, "resume")
        ran, unmade, hosted = calls(*attempts)
        assert ran["value"]["stdout"] == "hi\n" and hosted["value"]["public"]
        assert "--mcp-allow environments" in unmade["error"]["message"]
    finally:
        daemon.delete_all()
        daemon.delete_each("environments")
        daemon.down()
