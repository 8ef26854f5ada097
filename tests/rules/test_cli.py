"""What sbx says by itself, and what it passes on of the daemon's refusals."""

import pytest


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
        (["new", "--on-expiry", "pause"], 2, "stop or delete"),
        (["rm"], 2, "--all"),
        (["rm", "--all", "web"], 2, "no ID"),
        (["forward", "web", "80:"], 1, "15432:5432"),
        (["sync", "web:/a", "."], 2, "sbx cp"),
        (["image", "build", "app"], 1, "NAME FOLDER"),
        (["image", "import", "a", "/dev/null", "--start", "x"], 1, "go together"),
        (["run"], 125, "expected: sbx run"),
        (["run", "--timeout"], 125, "needs a value"),
        (["exec", "../status", "true"], 125, "there is no sandbox"),
    ],
)
def test_mistakes_are_explained(daemon, arguments, status, message):
    result = daemon.sbx(*arguments, status=status)
    assert message in result.stderr.decode() and not result.stdout


def test_every_command_has_help(daemon):
    names = [line.split()[0] for line in daemon.output("--help").splitlines() if line[:2] == "  "]
    assert {"up", "down", "doctor", "run", "new", "exec", "ls", "rm"} <= set(names)
    for name in names:
        assert daemon.output(name, "--help").startswith(f"Usage: sbx {name} ")
