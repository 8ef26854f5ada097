"""/v1 over HTTP. Every answer is checked against api/openapi.yaml on the way."""

import base64
import json

import pytest
from harness.common import MIB, eventually, private_kib
from harness.leftovers import daemon_pids


def output_of(events, stream):
    return b"".join(base64.b64decode(e["data"]) for e in events if e["type"] == stream)


def test_exec_gathers_output_as_text_or_base64(daemon, sandbox):
    path = f"/v1/sandboxes/{sandbox}/exec"
    script = r"cat; printf '\377' >&2; exit 4"
    result = daemon.call("POST", path, {"argv": ["sh", "-c", script], "input": "héllo"})
    assert (result["stdout"], result["stderr"], result["exitCode"]) == ("héllo", "\ufffd", 4)
    result = daemon.call("POST", path, {"argv": ["cat"], "input": "AP8=", "encoding": "base64"})
    assert result["stdout"] == "AP8=" and not result["truncated"]
    result = daemon.call("POST", path, {"argv": ["sleep", "99"], "timeoutMs": 100})
    assert (result["exitCode"], result["signal"], result["timedOut"]) == (124, 9, True)


@pytest.mark.full
def test_gathered_output_is_cut_between_characters_and_says_so(daemon):
    script = "letters() { head -c 2097151 /dev/zero | tr '\\0' x; }; letters; printf é.é; letters"
    result = daemon.call("POST", "/v1/run", {"argv": ["sh", "-c", script]})
    half = "x" * (2 * MIB - 1)
    assert result["truncated"] and result["stdout"] == f"{half}\n[... 5 bytes left out ...]\n{half}"


def test_a_command_outlives_its_request_and_takes_input_and_signals(daemon, sandbox):
    body = {"argv": ["sh", "-c", "echo one; cat; echo three; exec sleep 999"], "openStdin": True}
    with daemon.open("POST", f"/v1/sandboxes/{sandbox}/exec", body, events=True) as stream:
        command = f"/v1/sandboxes/{sandbox}/commands/{json.loads(stream.readline())['commandId']}"
    daemon.call("POST", f"{command}/stdin?close=false", b"t", status=204)
    daemon.call("POST", f"{command}/stdin", b"wo\n", status=204)
    assert "closed" in daemon.error(409, "POST", f"{command}/stdin", b"late")
    eventually(lambda: daemon.sh(sandbox, "pidof sleep || true"), "it has read its input")
    daemon.call("POST", f"{command}/signal", {"signal": 15}, status=204)

    events = daemon.call("GET", f"{command}/output?stdoutOffset=4", events=True)
    assert output_of(events, "stdout") == b"two\nthree\n" and events[1]["offset"] == 4
    ending = {"exitCode": 143, "signal": 15, "timedOut": False, "outOfMemory": False}
    assert events[-1] == {"type": "exit", "memoryLimitMib": None} | ending
    assert "past" in daemon.error(400, "GET", f"{command}/output?stdoutOffset=99")
    daemon.error(404, "GET", f"/v1/sandboxes/{sandbox}/commands/other/output")


@pytest.mark.full
def test_a_reader_that_stalls_holds_back_only_its_command(daemon, sandbox):
    before = private_kib(daemon_pids(daemon)[1])
    with daemon.open("POST", f"/v1/sandboxes/{sandbox}/exec", {"argv": ["yes"]}, events=True):

        def is_held():
            written = "grep wchar /proc/$(pidof yes)/io"
            first, second = daemon.sh(sandbox, f"{written}; sleep 1; {written}").splitlines()
            return first == second

        eventually(is_held, "the command is held back")
        assert private_kib(daemon_pids(daemon)[1]) < before + 4096
