"""What a guest is rid of when a key is revoked."""

from harness.common import eventually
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


def test_an_ssh_key_that_cannot_be_removed_holds_up_nothing_else(daemon):
    box, holder = Sandbox(daemon), daemon.new_key(scopes=SCOPES)
    box.sh("mkdir -p /usr/sbin; cp /bin/busybox /usr/sbin/sshd")
    holder.post(box.id, "ssh-keys", 204, publicKey=OWN_KEY)
    holder.post(box.id, "ssh-keys", 400, publicKey=OTHER_KEY, user="nobody-here")
    holder.post(box.id, "commands", 201, **SHELL)
    box.sh("cd ~/.ssh; mount --bind authorized_keys authorized_keys; mount -o remount,bind,ro a*")
    assert kinds(daemon.call("DELETE", f"/v1/keys/{holder.key_id}")) == ["shell", "sshKey"]
    eventually(lambda: "sleep 7777" not in box.sh("ps -o args"), "the shell has ended")
