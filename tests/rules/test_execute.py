"""The host's side of executed code, against a runner that is a script and says anything."""

import base64
import json

import pytest
from archives import Image, file
from harness.common import eventually
from harness.script_runner import RUNNER
from orphans import orphans

FLAGS = ["--mcp-operations", "createSandbox,exec,hostPort", "--mcp-allow"]


@pytest.fixture
def with_image(daemon):
    def stand_in_for(argv):
        """The shell that redirects stays."""
        return argv[4:5] == ["node"] and [*argv[:4], "busybox", "sh", "-c", RUNNER]

    daemon.call("PUT", "/v1/images/code", Image([[file("a")]]).oci(), 201)
    daemon.host.stand_in_for = stand_in_for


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


CALL = """call '{"operationId":"getStatus","input":{}}'"""


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("""say call '{"method":"DELETE","path":"/v1/keys/a"}'; sleep 999""", "bad_frame"),
        ('say "value \\"$(letters 262143)\\""', "result_limit"),
        ("say GET /v1/keys HTTP/1.1", "bad_frame"),
        ("say value 1; say value 2", "bad_frame"),
        ("cat /dev/zero >&3", "bad_frame"),
        (f"while :; do say {CALL}; done", "bad_frame call_limit"),
        ("""say value '1,"error":null'""", "bad_value"),
        ("printf 'value [1\\0,2]\\n' >&3", "bad_value"),
        ("say value $(letters 9999 | tr a [)", "bad_value"),
        ("printf 'call ' >&3; letters 2000000 >&3", "input_limit"),
        ("exit 0", "exited"),
    ],
)
def test_a_line_made_by_hand_ends_the_execution(execute, script, code):
    result = execute(script)
    assert result["error"]["code"] in code.split() and result["value"] is None


@pytest.mark.full
def test_answers_that_are_never_read_do_not_pile_up(execute):
    claims = base64.urlsafe_b64encode(json.dumps({"filler": "a" * 60000}).encode())
    token = f"eyJhbGciOiJub25lIn0.{claims.decode().rstrip('=')}."
    line = json.dumps({"operationId": "decodeJwt", "input": {"token": token}})
    result = execute(f"while :; do say call '{line}'; sleep 1; done")
    assert "before it had read" in result["error"]["message"] and result["calls"] < 100


def test_a_key_for_some_environments_is_not_offered_what_it_cannot_use(daemon):
    daemon.call("POST", "/v1/environments", {"name": "e"}, 201)
    holder = daemon.new_key(environments=["e"])
    with holder.open("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}) as it:
        names = [tool["name"] for tool in json.load(it)["result"]["tools"]]
    assert "run_command" in names and "execute" not in names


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


def test_time_and_logs_are_limited_by_the_host(execute):
    assert execute("while :; do :; done", timeoutMs=500)["error"]["code"] == "time_limit"
    result = execute('letters 70000; printf end; say "value \\"$(letters 262142)\\""')
    assert result["logs"] == f"{'a' * 32768}\n[... 4467 bytes left out ...]\n{'a' * 32765}end"
    assert result["logsTruncated"]
    assert len(result["value"]) == 262142


def test_a_client_that_leaves_ends_the_vm(daemon, with_image):
    connection, body = daemon.connection(), {"code": "sleep 999", "timeoutMs": 300000}
    headers = {"Authorization": f"Bearer {daemon.key}"}
    connection.request("POST", "/v1/execute", json.dumps(body), headers)
    eventually(lambda: [s["state"] for s in daemon.sandboxes()] == ["running"], "it runs")
    connection.close()
    eventually(lambda: not daemon.sandboxes() and not orphans(daemon), "nothing is left")


def test_the_operator_can_widen_what_tools_and_code_may_do(daemon, calls):
    other = daemon.create()
    daemon.call("POST", "/v1/environments", {"name": "e", "variables": {"A": "b"}}, 201)
    attempts = [
        ("exec", {"sandbox": other, "argv": ["echo", "hi"]}),
        ("createSandbox", {"name": "made", "environment": "e"}),
        ("hostPort", {"sandbox": "made", "port": 80, "public": True}),
    ]
    daemon.restart(*FLAGS, "environments")
    unreached, made, unhosted = calls(*attempts)
    assert unreached["error"]["code"] == "not_found" and made["value"]["expiresAt"]
    assert "mcp-allow = public-ports" in unhosted["error"]["message"]
    assert call_tool(daemon, "run_command", sandbox="made", command="echo $A")["stdout"] == "b\n"
    daemon.restart(*FLAGS, "other-sandboxes,public-ports")
    for each in (other, "made"):
        daemon.post(each, "resume")
    ran, unmade, hosted = calls(*attempts)
    assert ran["value"]["stdout"] == "hi\n" and hosted["value"]["public"]
    assert "mcp-allow = environments" in unmade["error"]["message"]


def test_the_codes_escape_sequences_do_not_reach_the_terminal(daemon, with_image):
    code = r"""printf 'log\033[2J\n'; say 'error "\u001b]0;x"'"""
    said = daemon.sbx("execute", input=code.encode(), status=1).stderr
    assert said == b"log\\x1b[2J\nsbx: exception: \\x1b]0;x\n"
    assert daemon.output("execute", input=rb"""say 'value "\u009b"'""") == r'"\u009B"'


def test_code_may_be_allowed_a_public_operation(daemon, calls):
    daemon.restart("--mcp-operations", "getHealth")
    assert "'status': 'ok'" in str(calls(("getHealth", {})))
