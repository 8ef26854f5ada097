"""What ends with a key that is revoked, and what a replacement hands on."""

import json
import os
import pty

import pytest

SCOPES = ["read", "create", "exec", "files", "network", "snapshots", "webhooks", "keys"]


def kinds(answer):
    return sorted(each["kind"] for each in answer["access"])


def test_a_share_code_ends_with_its_key(daemon, sandbox):
    holder = daemon.new_key()
    daemon.post(sandbox, "snapshots", 201, name="shared")
    code = holder.call("POST", "/v1/snapshots/shared/share", status=201)["code"]
    assert "shareCode  shared" in daemon.output("key", "revoke", holder.key_id)
    daemon.error(404, "POST", "/v1/sandboxes", {"from": code})


def test_a_replacement_hands_everything_on_and_each_overlap_runs_its_course(daemon):
    first = daemon.new_key(scopes=SCOPES)
    child, route = first.new_key(), f"/v1/keys/{first.key_id}"
    second = daemon.using(daemon.output("key", "replace", first.key_id, "--overlap", "1h"))
    third = daemon.using(daemon.call("POST", f"{route}/replace")["secret"])
    second.error(401, "GET", "/v1/status")
    for holder in (first, third, child):
        holder.call("GET", "/v1/status")
    assert "later" in third.error(403, "POST", f"{route}/replace", {"expiresInMs": 0})

    assert kinds(third.call("DELETE", route)) == ["key", "key"]
    for holder in (first, third, child):
        holder.error(401, "GET", "/v1/status")


def test_a_key_ends_with_another_that_was_told_its_secret(daemon):
    taker, taken = daemon.new_key(scopes=SCOPES), daemon.new_key(scopes=["read"])
    secret = taker.call("POST", f"/v1/keys/{taken.key_id}/replace")["secret"]
    daemon.call("DELETE", f"/v1/keys/{taker.key_id}")
    daemon.error(401, "GET", "/v1/status", key=secret)


def test_a_person_is_asked_before_more_than_the_key_ends(daemon):
    holder = daemon.new_key(scopes=SCOPES)
    child, (ours, theirs) = holder.new_key(), pty.openpty()
    with open(ours, "rb") as screen, open(theirs, "wb", buffering=0) as terminal:
        os.write(ours, b"no\n")
        asking = daemon.popen("key", "revoke", holder.key_id, stdin=terminal, stderr=terminal)
        assert child.key_id.encode() in asking.stdout.read() and asking.wait() == 1
        # A terminal hands on its bytes later, so one read may see only the echo.
        terminal.write(b"\nEND\n")
        assert b"These 1 end" in b"".join(iter(screen.readline, b"END\r\n"))
    child.call("GET", "/v1/status")


def test_an_accounts_new_first_key_ends_what_the_last_one_made(daemon):
    tenant = daemon.new_account()
    child = tenant.new_key()
    daemon.using(daemon.output("account", "key", tenant.account["name"])).call("GET", "/v1/status")
    child.error(401, "GET", "/v1/status")


def test_the_owners_key_is_replaced_by_command_and_revoked_by_its_file(daemon):
    del daemon.environment["SANDBOXER_URL"], daemon.environment["SANDBOXER_TOKEN"]
    old, child = daemon.key, daemon.new_key()
    assert json.loads(daemon.output("key", "replace", "owner", "--json"))["secret"] == daemon.key
    current = daemon.key
    daemon.down()
    daemon.up()
    daemon.error(401, "GET", "/v1/status", key=old)
    child.call("GET", "/v1/status")
    daemon.down()
    (daemon.home / "owner.key").write_text(old)
    daemon.up()
    daemon.error(401, "GET", "/v1/status", key=old)
    child.call("GET", "/v1/status")
    (daemon.home / "owner.key").write_text(current)
    daemon.down()
    (daemon.home / "owner.key").unlink()
    daemon.up()
    child.error(401, "GET", "/v1/status")


@pytest.mark.parametrize("way", ["renew", "close", "close and reopen"])
def test_an_operators_account_cannot_shake_off_the_key_that_made_it(daemon, way):
    maker = daemon.new_account(operator=True)
    made = maker.new_account(operator=True)
    name, code = made.account["name"], None
    if way == "renew":
        made = made.using(made.call("POST", f"/v1/accounts/{name}/key")["secret"])
    else:
        code = made.call("POST", "/v1/account/close", {"confirm": name})
        code = {"recoveryCode": code["recoveryCode"]}
    if way == "close and reopen":
        made = made.using(made.call("POST", "/v1/account/reopen", code)["secret"])

    daemon.call("POST", f"/v1/accounts/{maker.account['id']}/key")
    made.error(401, "GET", "/v1/status")
    if code:
        daemon.error(404, "POST", "/v1/account/reopen", code)
    for account in (made.account["id"], maker.account["id"]):
        daemon.call("POST", f"/v1/accounts/{account}/erase", {"confirm": account}, 204)
