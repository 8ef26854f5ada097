"""A real daemon under the restrictions of earlier starts. The rules are tested outside."""

import subprocess

import pytest
from clients.monitor import BUILD, TIMEOUT
from harness.common import eventually

A, B = "203.0.113.0/24", "2001:db8:2::/48"


def blocked(daemon):
    return daemon.call("GET", "/v1/network")["blocked"]


def test_a_restriction_that_a_running_daemon_lacks_is_a_failure(daemon):
    daemon.sbx("up", "--offline")
    assert f"without --block {A};".encode() in daemon.sbx("up", "--block", A, status=1).stderr


@pytest.mark.full
def test_a_block_lasts_whoever_starts_the_daemon(daemon):
    try:
        daemon.down()
        daemon.sbx("up", "--offline", "--block", A)
        daemon.down()
        command = [BUILD / "bin/sbxd", "--home", daemon.home, "--block", B]
        with subprocess.Popen(command) as by_hand:
            try:
                eventually((daemon.home / "endpoint").exists, "it listens")
                assert blocked(daemon) == [A, B]
            finally:
                by_hand.terminate()
                by_hand.wait(TIMEOUT)
        daemon.sbx("up", "--offline", "--unblock", A)
        assert blocked(daemon) == [B]
    finally:
        daemon.down()
        daemon.sbx("up", "--offline", "--forget", "block")
