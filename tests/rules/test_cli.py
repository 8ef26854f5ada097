"""What sbx says by itself, and what it passes on of the daemon's refusals."""

import pytest


@pytest.fixture(scope="module")
def shared_daemon(new_daemon):
    with new_daemon() as daemon:
        daemon.up()
        yield daemon


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["frobnicate"], 2, "unknown command"),
        (["ls", "--wide"], 2, "unknown option --wide; see 'sbx ls --help'"),
        (["new", "--memory", "lots"], 2, "such as 512, 768M or 2G"),
        (["new", "--memory", "16M"], 1, "128"),
        (["new", "--image", "Not An Image"], 1, "'sbx image ls'"),
        (["new", "-v", "./here:/data"], 2, "sbx volume cp"),
        (["new", "-v", "data"], 2, "NAME:/PATH"),
        (["new", "-v", "data:/data"], 1, "sbx volume create"),
        (["new", "--main"], 1, "entrypoint"),
        (["new", "--on-expiry", "pause"], 2, "stop, halt or delete"),
        (["rm"], 2, "--all"),
        (["rm", "--all", "web"], 2, "no ID"),
        (["forward", "web", "80:"], 1, "15432:5432"),
        (["sync", "web:/a", "."], 2, "sbx cp"),
        (["image", "build", "app"], 1, "NAME FOLDER"),
        (["image", "import", "a", "/dev/null", "--start", "x"], 1, "go together"),
        (["exce", "web"], 2, "did you mean exec?"),
        (["snap"], 2, "did you mean snapshot?"),
        (["help", "rnu"], 2, "did you mean run?"),
        (["image", "pul", "x"], 2, "did you mean pull?"),
        (["inspect", "tsl", "x"], 2, "did you mean tls?"),
        (["files", "mkdri", "web:/a"], 2, "did you mean mkdir?"),
        (["new", "--memroy=1G"], 2, "--memroy (did you mean --memory?)"),
        (["new", "-name", "web"], 2, "did you mean --name?"),
        (["run", "-itp", "80:80"], 125, "no option -p; once the sandbox runs, 'sbx forward"),
        (["run", "--privileged"], 125, "leave it out"),
        (["run", "--network", "host"], 125, "none or bridge"),
        (["run", "--env-file", "/missing"], 125, "/missing: read it"),
        (["run", "-d", "nginx"], 125, "--image nginx"),
        (["run", "-d", "--rm", "--", "true"], 125, "--on-expiry delete"),
        (["run", "-d", "-w", "/tmp"], 125, "name the command"),
        (["ps", "--format", "{{.ID}}"], 2, "--json"),
        (["restart", "web"], 2, "sbx stop --no-memory"),
        (["image", "save", "app"], 2, "sbx image export"),
        (["build", "-t", "app", "/missing"], 1, "open the context /missing"),
        (["run"], 125, "expected: sbx run"),
        (["run", "--timeout"], 125, "needs a value"),
        (["exec", "../status", "true"], 125, "there is no sandbox"),
    ],
)
def test_mistakes_are_explained(shared_daemon, arguments, status, message):
    result = shared_daemon.sbx(*arguments, status=status)
    assert message in result.stderr.decode() and not result.stdout


def test_every_command_has_help(shared_daemon):
    daemon = shared_daemon
    names = [line.split()[0] for line in daemon.output("--help").splitlines() if line[:2] == "  "]
    assert {"up", "down", "doctor", "run", "new", "exec", "ls", "rm"} <= set(names)
    for name in names:
        assert daemon.output(name, "--help").startswith(f"Usage: sbx {name} ")
    assert daemon.output("help", "run") == daemon.output("run", "--help")
