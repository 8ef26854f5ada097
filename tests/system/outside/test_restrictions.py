"""Which options 'sbx up' hands to the daemon. A script that notes them stands in for its host."""

import json
import shutil

import pytest
from clients.monitor import BUILD
from harness.daemon import Daemon

A, B = "203.0.113.0/24", "2001:db8:2::/48"


class Node(Daemon):
    def start(self, *command):
        """Gives the daemon's flags, or the refusal."""
        noted = self.program.parents[2] / "tools/lab.arguments"
        noted.unlink(missing_ok=True)
        said = self.sbx(*command, status=1).stderr.decode()
        if not noted.exists():
            return said
        lab, _, daemon = noted.read_text().partition("\n--\n")
        flags = dict(word[2:].partition("=")[::2] for word in daemon.split() if word[:2] == "--")
        assert ("--uplink" in lab) == ("offline" not in flags)
        return flags

    def up(self, *flags):
        return self.start("up", *flags)

    def restrictions(self, *flags):
        names = ("offline", "block", "overcommit", "template-limit")
        return {name: value for name, value in self.up(*flags).items() if name in names}

    def write(self, name, text):
        (self.home / name).write_text(text)
        return self.home / name


@pytest.fixture
def node(tmp_path):
    for folder in ("build/bin", "tools", "home"):
        (tmp_path / folder).mkdir(parents=True)
    for program in ("sbx", "sbxd"):
        shutil.copy(BUILD / "bin" / program, tmp_path / "build/bin")
    (tmp_path / "tools/lab").write_text('#!/bin/sh\nprintf "%s\\n" "$@" >"$0.arguments"\n')
    (tmp_path / "tools/lab").chmod(0o755)
    (tmp_path / "home/lab.img").touch()  # so that it is emulated on any CPU
    return Node(tmp_path / "home", program=tmp_path / "build/bin/sbx")


def test_each_restriction_lasts_until_it_is_lifted_by_name(node):
    all_four = {"offline": "", "block": A, "overcommit": "1", "template-limit": "2G"}
    flags = ["--offline", "--block", A, "--overcommit", "1", "--template-limit", "2G"]
    assert node.restrictions(*flags) == node.restrictions() == all_four
    assert node.start("ls").items() >= all_four.items()
    assert f"keeping --offline --block {A} ".encode() in node.sbx("up", status=1).stderr

    assert node.restrictions("--block", f"{B},{A}", "--overcommit", "1.5") == all_four | {
        "block": f"{A},{B}",
        "overcommit": "1.5",
    }
    lifts = ["--online", "--unblock", "2001:DB8:2:0::/48", "--forget", "overcommit,template-limit"]
    assert node.restrictions(*lifts) == node.restrictions() == {"block": A}
    assert node.restrictions("--forget", "block") == {}


def test_a_released_record_keeps_its_restrictions_and_not_what_it_opened(node):
    given = {"offline": True, "block": A, "allow-internal": "10.1.2.0/24"}
    node.write("network.json", json.dumps({"format": 1, "given": given, "chosen": given}))
    assert "allow-internal" in node.start("ls") and "allow-internal" not in node.up()
    assert node.restrictions() == {"offline": "", "block": A}


@pytest.mark.parametrize("text", ["", '{"format": 2, "given": {}}'])
def test_a_record_that_cannot_be_read_lifts_nothing(node, text):
    node.write("network.json", text)
    assert "network.json is damaged" in node.up() and "network.json is damaged" in node.start("ls")


@pytest.mark.parametrize(
    ("flags", "refusal"),
    [
        (["--unblock", "203.0.113.0/25"], f"as it was given to --block, which has {A}"),
        (["--unblock", B], "sandboxer.conf blocks it"),
        (["--unblock", A, "--block", A], "only one of --block and --unblock"),
        (["--online"], "sandboxer.conf sets offline"),
        (["--online", "--offline"], "only one of --offline and --online"),
        (["--forget", "all"], "--forget all: give one of listen,"),
        (["--block", "10.0.0.0/33"], "10.0.0.0/33"),
        (["--overcommit", "much"], "--overcommit much"),
    ],
)
def test_what_cannot_take_effect_is_refused_and_not_remembered(node, flags, refusal):
    node.write("sandboxer.conf", f"offline = yes\nblock = {B}\n")
    node.up("--block", A)
    assert refusal in node.up(*flags)
    assert node.restrictions() == {"offline": "", "block": A}


def test_a_config_file_lifts_by_losing_a_line_and_not_by_being_replaced(node):
    named = node.write("named.conf", f"offline = yes\nblock = {A}\nblock = {B}\n")
    node.up("--config", named)
    node.write("named.conf", f"offline = yes\nblock = {A}\n")
    assert node.up()["config"] == str(named)

    other = node.write("other.conf", "overcommit = 1\n")
    assert node.restrictions("--config", other) == {"offline": "", "block": A}
    other.unlink()
    assert "--forget config" in node.up()
    assert node.restrictions("--forget", "config", "--online") == {"block": A, "overcommit": "1"}


def test_a_port_that_keeps_the_files_listener_on_loopback_lasts(node):
    node.write("sandboxer.conf", "listen = 0.0.0.0:7954\n")
    assert node.up("--port", "7955")["listen"] == node.up()["listen"]
    assert "listen is 0.0.0.0:7954" in node.up("--forget", "listen")
