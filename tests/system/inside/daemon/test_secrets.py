"""Environments, the removal of a secret, and share codes."""

import json
import time

import pytest
from harness.markers import files_with, in_base64, new_marker, processes_with
from harness.sandbox import Sandbox

ROUTE = "/v1/environments/app"
SHOW = 'echo "${SECRET-unset} ${PLAIN-unset} $(cat /etc/app/key 2>/dev/null || echo gone)"'


@pytest.fixture
def app(daemon):
    """The environment, and its secrets by where they are."""
    secrets = {name: new_marker(name) for name in ("variable", "file", "password", "ssh")}
    body = {
        "name": "app",
        "variables": {"SECRET": secrets["variable"], "PLAIN": {"value": "open", "secret": False}},
        "files": {path: in_base64(secrets["file"]) for path in ("/etc/app/key", "/etc/group")},
        "repositories": {
            "git.test": {"username": "a@b", "password": secrets["password"], "inGuest": True}
        },
        "sshKeys": {"id_ed25519": f"-----BEGIN PRIVATE KEY-----\n{secrets['ssh']}"},
    }
    daemon.call("POST", "/v1/environments", body, 201)
    yield secrets
    daemon.delete_all()
    daemon.delete_each("environments")


def folder_of(daemon, kind, name):
    return daemon.home / "data/pool" / kind / name


def test_a_sandbox_gets_what_its_environment_passes_and_no_more(daemon, app):
    everything, nothing = f"{app['variable']} open {app['file']}", "unset unset gone"
    assert daemon.sh(daemon.create(), SHOW) == nothing
    daemon.call("PATCH", "/v1/account", {"defaultEnvironment": "app"})
    full, bare = daemon.create(), daemon.create(noEnv=True)
    assert daemon.sh(full, SHOW) == everything and daemon.sh(bare, SHOW) == nothing
    assert daemon.sh(
        full, "stat -fc %T /etc/app/key /etc/group; stat -Lc %a ~/.ssh/id_ed25519"
    ).split() == ["tmpfs", "tmpfs", "600"]
    assert daemon.sh(full, "cat /run/sandboxer/git-credentials").startswith(
        "https://a%40b:password-"
    )


def test_no_secret_is_in_an_answer_a_log_an_argument_or_the_database(daemon, app):
    given = new_marker("given")
    box = Sandbox(daemon, environment="app", env={"GIVEN": given})
    hook = daemon.call(
        "POST",
        "/v1/webhooks",
        {"url": f"https://hooks.invalid/{given}", "events": ["sandbox.crashed"]},
        201,
    )
    closed = daemon.new_account()
    code = closed.call("POST", "/v1/account/close", {"confirm": closed.account["id"]})[
        "recoveryCode"
    ]
    markers = [
        *app.values(),
        in_base64(app["file"]),
        given,
        code,
        hook["secret"],
        daemon.key,
        closed.key,
    ]
    markers += [
        daemon.new_key().key,
        box.call("PUT", "/ports/80")["token"],
        box.sh("echo $SANDBOXER_TOKEN"),
    ]
    answers = [
        daemon.call("GET", path)
        for path in (ROUTE, box.url(""), "/v1/keys", "/v1/audit?limit=1000")
    ]
    answers += [
        daemon.error(400, "PATCH", ROUTE, f'{{"variables": {{"A": "{given}\n"}}}}'.encode()),
        daemon.error(400, "PATCH", ROUTE, {"variables": {f"A={given}": "b"}}),
        daemon.error(400, "PATCH", ROUTE, {"files": {"/a": given}}),
        daemon.error(404, "GET", f"/v1/sandboxes/{closed.key}"),
    ]
    assert not [marker for marker in markers if marker in json.dumps(answers)]
    assert not processes_with(markers)
    for place in ("data/db", "daemon.log", f"data/pool/sandboxes/{box.id}/console.log"):
        assert not files_with(daemon.home / place, markers)
    daemon.delete_each("webhooks")


@pytest.mark.long
def test_a_removed_secret_is_deleted_and_never_comes_back(daemon, app):
    secrets, since = [app["variable"], app["file"]], time.time() - 1
    running = daemon.create(environment="app")
    daemon.sh(running, "echo kept >/mark; sleep 9999 >&- 2>&- &")
    snapshot = daemon.post(running, "snapshots", 201, name="before")["id"]
    stopped, resumed, paused = daemon.fork(running, count=3)
    daemon.post(paused, "pause")
    daemon.post(stopped, "stop")
    assert files_with(folder_of(daemon, "sandboxes", stopped), secrets, since)

    daemon.sbx("env", "unset", "app", "SECRET", "/etc/app/key", "/etc/group")
    assert daemon.sh(running, SHOW).startswith(app["variable"])
    answer = daemon.call("POST", f"{ROUTE}/upgrade")
    assert answer["snapshotsHoldingRemovedSecrets"] == [{"id": snapshot, "name": "before"}]
    assert not daemon.call("GET", "/v1/snapshots/before")["hasMemory"]
    assert not files_with(folder_of(daemon, "snapshots", snapshot), secrets, since)
    reasons = {each["id"]: each["stateReason"] for each in answer["sandboxes"]}
    assert reasons[running] is None and "booted from its disk" in reasons[resumed]
    assert (
        daemon.sh(running, f"{SHOW}; pidof sleep >/dev/null; grep -c ^root: /etc/group")
        == "unset open gone\n1"
    )

    assert daemon.get(paused)["state"] == "paused" and "booted" in reasons[paused]
    assert "secret" in daemon.post(running, "stop")["stateReason"]
    assert not files_with(daemon.home / "data/pool/sandboxes", secrets, since)
    assert "secret" in daemon.post(stopped, "resume")["stateReason"]
    daemon.post(running, "rollback", snapshot="before")
    assert "secret" in daemon.post(running, "resume")["stateReason"]
    daemon.post(paused, "resume")
    for each in (running, stopped, resumed, paused):
        assert daemon.sh(each, f"{SHOW}; cat /mark; pidof sleep || true") == "unset open gone\nkept"
    assert daemon.call("GET", "/v1/snapshots/before")["holdsRemovedSecrets"]
    daemon.call("DELETE", "/v1/snapshots/before", status=204)
    daemon.post(stopped, "stop")
    daemon.wait_until_purged()
    assert not files_with(daemon.home, secrets, since)


@pytest.mark.long
def test_a_shared_copy_has_none_of_the_owners_credentials(daemon, app):
    marker, kept = new_marker("credential"), new_marker("kept")
    paths = [
        "/root/.ssh/id_rsa",
        "/home/user/.bash_history",
        "/root/.aws/credentials",
        "/work/.env.local",
        "/root/.git-credentials",
        "/root/.config/gh/hosts.yml",
        "/etc/ssh/ssh_host_rsa_key",
        "/root/.claude/.credentials.json",
        "/root/.codex/auth.json",
        "/etc/pip.conf",
        "/work/.yarnrc.yml",
        "/root/.s3cfg",
        "/root/.config/rclone/rclone.conf",
        "/home/user/.local/state/tool/history",
        "/data/typed",
        "/dotfiles/key",
        "/dotfiles/docker/config.json",
        "/deleted",
    ]
    box = Sandbox(daemon, environment="app", labels={"owner": marker}, env={"GIVEN": marker})
    box.sh(f"""set -e; mkdir -p /work/.git
        for path in {" ".join(paths)}; do mkdir -p $(dirname $path); echo {marker} >$path; done
        ln /root/.ssh/id_rsa /work/other-name; ln -s /data/typed /root/.ash_history
        ln -s /dotfiles/key /root/.ssh/linked; ln -s /dotfiles/docker /root/.docker
        echo 'user:{marker}:1::::::' >/etc/shadow
        echo 'url = https://a:{marker}@git.test/a' >/work/.git/config
        echo {kept} >/work/kept; ln /work/kept /work/link
        chown 7:8 /work/kept; chmod 4750 /work/kept
        sync; mv /deleted /{marker}; sync; rm /{marker}""")
    snapshot = daemon.post(box.id, "snapshots", 201, name="gift")["id"]
    assert files_with(folder_of(daemon, "snapshots", snapshot) / "disk", [marker])

    code = daemon.output("snapshot", "share", "gift")
    (share,) = (f for f in (daemon.home / "data/pool/snapshots").iterdir() if f.name != snapshot)
    assert files_with(share, [marker, kept, *app.values()]) == {"disk": {kept}}
    assert [path.name for path in share.iterdir()] == ["disk"]
    assert not files_with(daemon.home / "data/db", [code])

    tenant = daemon.new_account()
    tenant.call("POST", "/v1/environments", {"name": "own", "variables": {"SECRET": "own"}}, 201)
    tenant.call("PATCH", "/v1/account", {"defaultEnvironment": "own"})
    copy = tenant.call("POST", "/v1/sandboxes", {"from": code}, 201)
    seen = tenant.sh(
        copy["id"],
        f"{SHOW}; echo $GIVEN; cat /work/link /work/.git/config /etc/shadow; "
        "stat -c '%u %g %a %h' /work/kept",
    )
    assert seen.splitlines() == [
        "unset unset gone",
        "",
        kept,
        "url = https://git.test/a",
        "user:*:1::::::",
        "7 8 4750 2",
    ]
    assert not copy["labels"]
    daemon.sbx("snapshot", "unshare", "gift")
    assert code not in tenant.error(404, "POST", "/v1/sandboxes", {"from": code})
    assert tenant.sh(copy["id"], "cat /work/kept") == kept
    tenant.delete_all()


@pytest.mark.long
def test_a_share_is_refused_until_each_file_with_a_secret_is_left_out_or_kept(daemon, app):
    given, elsewhere = new_marker("given"), new_marker("elsewhere")
    variables = {"TOKEN": elsewhere, "PIN": "hunter2", "DEBUG": "true", "N": "1"}
    daemon.call("POST", "/v1/environments", {"name": "other", "variables": variables}, 201)
    box = Sandbox(daemon, environment="app", env={"GIVEN": given, "MODE": "fast"})
    key = f"-----BEGIN EC PRIVATE KEY-----\n{in_base64(new_marker('a private key'))}\n"
    box.sh(f"""set -e; mkdir -p /srv/keys /var/lib/dpkg/info; cd /srv
        echo "{{\\"token\\": \\"$SECRET\\"}}" >settings.json
        echo $GIVEN >given; echo {elsewhere} >elsewhere; echo 'pin: hunter2' >short
        echo {daemon.key} >api-key; echo -n "me:{app["password"]}" | base64 >basic
        ln -s /a/$SECRET link; touch name-$SECRET
        (head -c 1048570 /dev/zero; cat /etc/app/key) >long
        echo '{key}' >keys/packaged; echo '{key} ' >keys/own
        md5sum keys/packaged >/var/lib/dpkg/info/keys.md5sums
        echo 'true fast open 1 hunter22 -----BEGIN EC PRIVATE KEY-----' >harmless""")
    daemon.post(box.id, "snapshots", 201, name="gift")
    daemon.sbx("env", "set", "app", "SECRET=only-the-snapshot-knows-the-last-one")
    names = "settings.json given elsewhere short api-key basic link long keys/own".split()
    found = {f"/srv/{name}" for name in [*names, f"name-{app['variable']}"]}

    route = "/v1/snapshots/gift/share"
    error = daemon.call("POST", route, status=409)["error"]
    assert set(error["paths"]) == found
    assert "/srv/elsewhere holds TOKEN of the environment other" in error["message"]
    assert not daemon.call("GET", "/v1/snapshots/gift")["shared"]
    assert "starts with /" in daemon.error(400, "POST", route, {"keep": ["srv"]})
    assert "/srv/typo" in daemon.error(400, "POST", route, {"leaveOut": ["/srv/typo"]})

    left_out = found - {"/srv/keys/own", "/srv/given"}
    options = [word for path in left_out for word in ("--leave-out", path)]
    refusal = daemon.sbx("snapshot", "share", "gift", *options, status=1).stderr.decode()
    assert "/srv/keys/own holds a private key" in refusal and "/srv/long" not in refusal
    options += ["--keep", "/srv/keys/", "--keep", "/srv/given"]
    copy = daemon.create(**{"from": daemon.output("snapshot", "share", "gift", *options)})
    assert daemon.sh(copy, "cd /srv; echo * keys/*; cat given").splitlines() == [
        "given harmless keys keys/own keys/packaged",
        given,
    ]


@pytest.mark.full
def test_the_command_line_fills_an_environment(daemon, folder, app):
    (folder / ".env").write_bytes(b'\xef\xbb\xbfexport A="one\\ntwo" # note\r\nB = ${A}\r\n')
    daemon.sbx("env", "create", "typed")
    daemon.sbx("env", "import", "typed", folder / ".env")
    daemon.sbx("env", "set", "typed", "C=a=b")
    daemon.sbx("env", "file", "typed", "~/token", input=b"\xff\0")
    daemon.sbx("env", "repo", "typed", "git.test", "me", "--in-guest", input=b"word\n")
    script = 'echo "$B $C"; od -An -tx1 ~/token; cat /run/sandboxer/git-credentials'
    lines = daemon.output("run", "--environment", "typed", "sh", "-c", script).splitlines()
    assert lines == ["one", "two a=b", " ff 00", "https://me:word@git.test"]
    assert "A,B,C" in daemon.output("env", "ls")
