"""What a person who knows Docker types, and what sbx shows."""

import json
import os
import pty
import re
import subprocess

import pytest
from archives import Image, file
from harness.common import eventually
from harness.daemon import Daemon
from servers import serve


def answer_with(*values):
    return 200, {}, "".join(json.dumps(value) + "\n" for value in values).encode()


def test_a_day_with_dockers_spellings(daemon):
    image = Image([[file("a")]], config={"Cmd": ["echo", "own"]})
    daemon.sbx("image", "import", "app:1", "-", input=image.oci())
    assert daemon.output("images", "-q").split() == ["base", "app:1"]
    assert json.loads(daemon.output("image", "inspect", "app:1"))["cmd"] == ["echo", "own"]
    assert daemon.output("run", "--rm", "-it", "app:1") == "own"
    assert daemon.output("run", "app:1", "--", "echo", "-n", "--rm") == "-n --rm"
    assert b"write --image alpine" in daemon.sbx("run", "alpine", "true", status=127).stderr
    assert not daemon.sbx("run", "--", "app:1", status=127).stderr

    options = ("--name", "web", "-m", "256m", "--network", "none", "-e", "A=b")
    web = daemon.output("run", "-d", *options, "app:1", "sleep", "9")
    (command,) = json.loads(daemon.output("commands", "web", "--json"))
    found = json.loads(daemon.output("container", "inspect", "web"))
    assert command["argv"] == ["sleep", "9"]
    assert [found[key] for key in ("id", "memoryMib", "network")] == [web, 256, "none"]
    assert daemon.output("exec", "-it", "-u", "0", "-w", "/", "web", "sh", "-c", "echo $A") == "b"

    main = daemon.output("run", "-dit", "app:1")
    assert daemon.get(main)["main"]
    assert b"attach" in daemon.sbx("logs", main).stderr
    daemon.sh(web, "echo kept >/mark; sync; echo lost >/run/mark")
    daemon.sbx("kill", "web")
    assert daemon.output("ps", "-q") == daemon.output("container", "ls", "-q") == main
    assert daemon.output("ps", "-aq").split() == [web, main]
    daemon.sbx("start", "web")
    assert daemon.output("exec", "web", "cat", "/mark", "/run/mark", status=1) == "kept"

    daemon.sbx("volume", "create", "data")
    assert daemon.output("volume", "list", "-q") == "data"
    daemon.sbx("rm", "missing", status=1)
    for words in (["rm", "web", main], ["volume", "rm", "data"], ["image", "rm", "app:1"], ["rmi"]):
        assert not daemon.sbx(*words, "-f", "missing").stderr
    assert not daemon.sandboxes() and daemon.output("images", "-q") == "base"


def test_a_detached_run_whose_command_cannot_start_leaves_no_sandbox(daemon):
    said = daemon.sbx("run", "-d", "-w", "/" * 5000, "--", "true", status=125).stderr
    assert b"cwd" in said and not daemon.sandboxes()


def test_env_files_yield_to_options_and_pass_names_on(daemon, sandbox, folder):
    (first := folder / "a.env").write_bytes(b'\xef\xbb\xbfA=1\r\nB="x y"\r\nC=1\r\nOWN\r\nUNSET')
    (second := folder / "b.env").write_text("# later\nC=2\n")
    daemon.environment["OWN"] = "mine"
    options = ("-e", "A=option", "--env-file", first, "--env-file", second)
    script = "echo $A,$B,$C,$OWN,$UNSET"
    assert daemon.output("exec", *options, sandbox, "sh", "-c", script) == "option,x y,2,mine,"
    second.write_text("A=1\nmy secret\n")
    said = daemon.sbx("new", "--env-file", second, status=2).stderr
    assert b"b.env: line 2" in said and b"secret" not in said


def test_exec_n_leaves_input_to_the_loop(daemon, sandbox):
    loop = 'seq 3 | while read -r n; do "$0" exec -n "$1" echo "$n"; done'
    said = subprocess.check_output(
        ["sh", "-c", loop, daemon.program, sandbox], env=daemon.environment
    )
    assert said == b"1\n2\n3\n"


def test_logs_are_followed_until_the_sandbox_stops(daemon, sandbox):
    console = daemon.monitor(sandbox).fds["console"]
    with daemon.popen("logs", "-f", sandbox) as process:
        os.write(console, b"one\ntw")
        assert process.stdout.readline() == b"one\n"
        os.write(console, b"o\n")
        assert process.stdout.readline() == b"two\n"
        daemon.post(sandbox, "stop")
        assert process.wait(30) == 0


def test_ls_shows_age_time_left_image_and_labels(daemon):
    first = daemon.output("new", "--name", "web", "--ttl", "2h30m30s", "-l", "a=b c", "-l", "d")
    daemon.create()
    heading, one, two = (re.split("  +", line) for line in daemon.output("ls").splitlines())
    row, plain = (dict(zip(heading, cells, strict=True)) for cells in (one, two))
    assert [row[key] for key in ("ID", "IMAGE", "LABELS")] == [first, "base", "a=b c,d"]
    assert re.fullmatch(r"\d+s", row["AGE"]) and row["LEFT"] in ("2h30m", "2h29m")
    assert plain["LEFT"] == plain["LABELS"] == "-"


def test_a_prefix_serves_for_every_kind_of_id(daemon, sandbox):
    def short(collection, field=None):
        return daemon.call("GET", f"/v1/{collection}")[field or collection][-1]["id"][:7]

    box = sandbox[:7]
    daemon.sbx("files", "put", f"{box}:/a", input=b"sent once")
    assert daemon.output("exec", box, "cat", "/a") == "sent once"
    command = daemon.output("exec", "-d", box, "sleep", "9")
    daemon.sbx("kill", box, command[:7])
    assert daemon.output("commands", box, "--json") == "[]"

    snapshot = daemon.output("snapshot", "save", box, "saved")
    daemon.sbx("snapshot", "rollback", box, snapshot[:7])
    assert daemon.output("run", "--from", snapshot[:7], "cat", "/a") == "sent once"

    daemon.sbx("volume", "create", "data")
    daemon.sbx("volume", "clone", short("volumes"), "copy")
    daemon.sbx("env", "create", "work")
    made = daemon.output(
        "new", "-v", f"{short('volumes')}:/data", "--environment", short("environments")
    )
    assert daemon.get(made)["volumes"][0]["name"] == "copy"
    assert daemon.get(made)["environment"] == "work"

    key = json.loads(daemon.output("key", "create", "ci", "--sandbox", box, "--json"))
    assert key["sandboxes"] == [sandbox]
    daemon.sbx("key", "revoke", key["id"][:7])
    daemon.sbx("dashboard")
    daemon.sbx("dashboard", "revoke", short("sign-ins", "signIns"))
    daemon.sbx("usage", "--account", short("accounts"))
    daemon.sbx("rm", box)
    assert b"there is no sandbox " + box.encode() in daemon.sbx("info", box, status=1).stderr


def test_a_name_wins_over_a_prefix_and_only_a_prefix_costs_a_request(folder):
    ids = ["ab" + "1" * 14, "ab" + "2" * 14, "c" * 16]
    listed = [{"id": ids[0], "name": "web"}, {"id": ids[1], "name": "c"}, {"id": ids[2]}]

    with serve(lambda request: answer_with({"sandboxes": listed})) as server:
        client = Daemon(folder).using("key")
        client.environment["SANDBOXER_URL"] = f"http://{server.host}"

        def asked(word):
            server.requests.clear()
            client.sbx("info", word)
            return [request.path.removeprefix("/v1/sandboxes") for request in server.requests]

        assert (asked(ids[0]), asked("web")) == ([f"/{ids[0]}"], ["/web"])
        assert (asked("ab2"), asked("c")) == (["", f"/{ids[1]}"], ["", "/c"])
        said = client.sbx("rm", "-f", "ab", status=1).stderr.decode()
        assert f"{ids[0]}  web" in said and ids[1] in said and ids[2] not in said


@pytest.fixture
def pulling(folder):
    """A client whose daemon answers an attach with much progress."""
    steps = ["a notice", *(f"downloading layer 1 of 1: {n}%" for n in range(0, 101, 10))]
    events = [{"type": "progress", "message": step} for step in steps]

    def answer(request):
        is_output = request.path.endswith("/output")
        return answer_with(*events * is_output, {"type": "exit", "exitCode": 0})

    with serve(answer) as server:
        client = Daemon(folder).using("key")
        client.environment |= {"SANDBOXER_URL": f"http://{server.host}", "TERM": "xterm"}
        yield client


def test_progress_is_two_lines_in_a_log(pulling):
    said = pulling.sbx("attach", "web").stderr
    assert said == b"sbx: a notice\nsbx: downloading layer 1 of 1: 0%\n"


def test_progress_is_a_bar_on_a_terminal_and_is_erased(pulling):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb", buffering=0) as terminal:
        with pulling.popen("attach", "web", stderr=terminal) as process:
            assert process.wait(30) == 0
        terminal.write(b"END")
        shown = bytearray()
        eventually(lambda: shown.extend(screen.read(4096)) or b"END" in shown, "all is shown")
    assert b"\r\033[K[==========          ]  50% downloading layer 1 of 1\r" in shown
    assert shown.count(b"\n") == 1 and shown.endswith(b"\r\033[KEND")
