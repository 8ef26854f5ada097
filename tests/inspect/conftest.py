"""Runs sbx-inspect as the daemon does, in a network that has nothing but the tests' own servers."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness.own_network import enter_own_network
from labkit.linux import MS_BIND, mount
from zone import SITE, ZoneServer, running

PROGRAM = Path(__file__).parents[2] / os.environ.get("SBX_INSPECT", "build/bin/sbx-inspect")


@pytest.fixture(scope="session")
def name_server(tmp_path_factory):
    settings = tmp_path_factory.mktemp("etc") / "resolv.conf"
    settings.write_text("nameserver 127.0.0.1\n")
    enter_own_network()
    mount(settings, "/etc/resolv.conf", flags=MS_BIND)
    with running(ZoneServer()) as server:
        yield server


@pytest.fixture
def zone(name_server):
    """By name, a list of (type, value); or None for SERVFAIL."""
    name_server.zone = {name: [("A", SITE)] for name in ("site.test", "other.test")}
    name_server.asked.clear()
    return name_server.zone


@pytest.fixture
def inspect(zone):
    def run(kind, outcome, reason="", allowed=(SITE,), **given):
        node = {"rules": {"allowed": allowed, "blocked": ["203.0.113.0/24"]}}
        order = json.dumps({"kind": kind, "input": given, "observedFrom": "a test", "node": node})
        done = subprocess.run([PROGRAM], input=order.encode(), stdout=subprocess.PIPE, timeout=60)
        report = json.loads(done.stdout)["result"]
        assert report["outcome"] == outcome and reason in report["reason"], report
        return report

    return run
