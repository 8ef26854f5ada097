"""What ends with a key that is revoked, and what a replacement hands on."""

import json
import os
import pty

import pytest
from harness.common import eventually
from harness.daemon import Daemon
from harness.sandbox import Sandbox
from harness.visitor import Visitor

SCOPES = ["read", "create", "exec", "files", "network", "snapshots", "webhooks", "keys"]
HOOK = {"url": "https://hooks.invalid/", "events": ["sandbox.crashed"]}
SHELL = {"argv": ["sh", "-c", "trap '' HUP; exec sleep 7777"], "terminal": {}}
OWN_KEY, OTHER_KEY = "a AAAAAWFi", "a AAAAAWFj"


def kinds(answer):
    return sorted(each["kind"] for each in answer["access"])


def test_revoking_ends_and_lists_what_a_key_and_its_keys_have_made(daemon):
    box, holder = Sandbox(daemon), daemon.new_key(scopes=SCOPES)
    child = holder.new_key(scopes=SCOPES)
    box.sh("mkdir -p /usr/sbin; cp /bin/busybox /usr/sbin/sshd")
    daemon.post(box.id, "ssh-keys", 204, publicKey=OWN_KEY)
    for key in (OWN_KEY, OTHER_KEY):
        child.post(box.id, "ssh-keys", 204, publicKey=key)
    child.post(box.id, "commands", 201, **SHELL)
    holder.post(box.id, "commands", 201, argv=["sleep", "8888"])
    holder.call("POST", "/v1/webhooks", HOOK, 201)
    hosted = child.call("PUT", box.url("/ports/80"))
    box.call("PUT", "/ports/81")
    (fork,) = daemon.fork(box.id)
    daemon.post(fork, "pause")

    expected = ["hostedPort", "key", "shell", "shell", *["sshKey"] * 4, "webhook"]
    assert kinds(daemon.call("GET", f"/v1/keys/{holder.key_id}/access")) == expected
    assert kinds(daemon.call("DELETE", f"/v1/keys/{holder.key_id}")) == expected
    child.error(401, "GET", "/v1/status")
    assert not daemon.call("GET", "/v1/webhooks")["webhooks"]
    assert [each["port"] for each in box.call("GET", "/ports")["ports"]] == [81]
    assert Visitor(hosted, daemon.home / "ca.pem").get()[0] == 404

    daemon.post(fork, "resume")
    left = "cat ~/.ssh/authorized_keys; ps -o args | grep '^sleep [78]'"
    for sandbox in (box.id, fork):
        eventually(lambda s=sandbox: daemon.sh(s, left) == f"{OWN_KEY}\nsleep 8888", "it is rid")


@pytest.mark.full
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
    os.write(ours, b"no\n")
    asking = daemon.popen("key", "revoke", holder.key_id, stdin=theirs, stderr=theirs)
    assert child.key_id.encode() in asking.stdout.read() and asking.wait() == 1
    assert b"These 1 end" in os.read(ours, 4096)
    child.call("GET", "/v1/status")


def test_an_accounts_new_first_key_ends_what_the_last_one_made(daemon):
    tenant = daemon.new_account()
    child = tenant.new_key()
    daemon.using(daemon.output("account", "key", tenant.account["name"])).call("GET", "/v1/status")
    child.error(401, "GET", "/v1/status")


@pytest.mark.full
def test_the_owners_key_is_replaced_by_command_and_revoked_by_its_file(folder):
    daemon = Daemon(folder / "home")
    daemon.up()
    try:
        old, child = daemon.key, daemon.new_key()
        assert (
            json.loads(daemon.output("key", "replace", "owner", "--json"))["secret"] == daemon.key
        )
        current = daemon.key
        daemon.down()
        daemon.up()
        daemon.error(401, "GET", "/v1/status", key=old)
        child.call("GET", "/v1/status")
        daemon.down()
        (daemon.home / "owner.key").write_text(old)
        daemon.sbx("up", "--offline", status=None)
        daemon.error(401, "GET", "/v1/status", key=old)
        child.call("GET", "/v1/status")
        (daemon.home / "owner.key").write_text(current)
        daemon.down()
        (daemon.home / "owner.key").unlink()
        daemon.up()
        child.error(401, "GET", "/v1/status")
    finally:
        daemon.down()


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


def test_an_ssh_key_that_cannot_be_removed_holds_up_nothing_else(daemon):
    box, holder = Sandbox(daemon), daemon.new_key(scopes=SCOPES)
    box.sh("mkdir -p /usr/sbin; cp /bin/busybox /usr/sbin/sshd")
    holder.post(box.id, "ssh-keys", 204, publicKey=OWN_KEY)
    holder.post(box.id, "ssh-keys", 400, publicKey=OTHER_KEY, user="nobody-here")
    holder.post(box.id, "commands", 201, **SHELL)
    box.sh("cd ~/.ssh; mount --bind authorized_keys authorized_keys; mount -o remount,bind,ro a*")
    assert kinds(daemon.call("DELETE", f"/v1/keys/{holder.key_id}")) == ["shell", "sshKey"]
    eventually(lambda: "sleep 7777" not in box.sh("ps -o args"), "the shell has ended")
