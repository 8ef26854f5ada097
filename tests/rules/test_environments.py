"""Who gets an environment's secrets, and what the removal of one does to each sandbox."""

import pytest
from harness.markers import files_with, in_base64, new_marker

ROUTE = "/v1/environments/app"


@pytest.fixture
def secret(daemon):
    """It is a variable and a file of the default environment."""
    marker = new_marker("secret")
    body = {"variables": {"SECRET": marker}, "files": {"/etc/app/key": in_base64(marker)}}
    daemon.call("POST", "/v1/environments", {"name": "app"} | body, 201)
    daemon.call("PATCH", "/v1/account", {"defaultEnvironment": "app"})
    return marker


def test_no_fork_and_no_limited_key_gets_more_than_its_environment_passes(daemon, secret):
    full, bare = daemon.create(), daemon.create(noEnv=True)
    variables = {"SECRET": "hidden", "PLAIN": {"value": "shown", "secret": False}}
    body = {
        "name": "guests",
        "thirdParty": True,
        "variables": variables,
        "files": {"/etc/app/key": "YQ=="},
    }
    daemon.call("POST", "/v1/environments", body, 201)
    (guest,) = daemon.fork(daemon.create(environment="guests"))
    assert daemon.sh(guest, "env") == "PLAIN=shown" and not daemon.monitor(guest).guest.files

    for original, change, words in [
        (full, {"noEnv": True}, "scrubbed"),
        (full, {"environment": "guests"}, "scrubbed"),
        (bare, {"environment": "app"}, "inherits"),
        (bare, {"noEnv": False}, "inherits"),
        (guest, {"environment": "app"}, "inherits"),
    ]:
        assert words in daemon.error(409, "POST", f"/v1/sandboxes/{original}/fork", change)
    limited = daemon.new_key(environments=["guests"])
    limited.error(404, "GET", f"/v1/sandboxes/{full}")
    limited.error(403, "POST", "/v1/sandboxes")
    limited.error(404, "GET", f"/v1/sandboxes/{bare}")
    limited.error(403, "POST", "/v1/sandboxes", {"noEnv": True})
    assert {each["environment"] for each in limited.sandboxes()} == {"guests"}
    assert "sandboxes have" in daemon.error(409, "DELETE", ROUTE)


def test_a_removed_secret_costs_each_memory_that_held_it_and_no_disk(daemon, secret):
    running = daemon.create()
    daemon.sh(running, "echo kept >/mark")
    daemon.post(running, "snapshots", 201, name="before")
    stopped, resumed, paused = daemon.fork(running, count=3)
    daemon.post(paused, "pause")
    daemon.post(stopped, "stop")
    assert files_with(daemon.home / "data/pool", [secret])

    daemon.sbx("env", "unset", "app", "SECRET", "/etc/app/key")
    daemon.call("POST", f"{ROUTE}/upgrade")
    assert not files_with(daemon.home / "data/pool", [secret])
    states = [daemon.get(each)["state"] for each in (running, stopped, resumed, paused)]
    assert states == ["running", "stopped", "running", "paused"]
    daemon.post(running, "rollback", snapshot="before")
    for each in (running, stopped, resumed, paused):
        daemon.post(each, "resume")
        assert daemon.sh(each, "cat /mark; echo $SECRET") == "kept"
        assert secret not in str(daemon.monitor(each).guest.memory)
