"""Today's daemon takes over a state folder that the oldest supported release has written."""

import http.server
import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from archives import Image, file, symlink
from clients.monitor import BUILD
from harness.common import eventually
from harness.daemon import Daemon
from harness.insider import Insider
from harness.leftovers import monitor_pids
from harness.markers import in_base64
from harness.sandbox import assert_marks, leave_marks
from harness.visitor import Visitor

sys.path.append(str(BUILD / "tests/python"))
from standardwebhooks.webhooks import Webhook

RELEASE = BUILD / "tests/oldest-release"
pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(
        not RELEASE.exists(), reason="needs 'make build/tests/oldest-release', in a whole clone"
    ),
]

RECEIVER = "127.0.0.9"
FLAGS = ("--allow-internal", RECEIVER, "--ssh", "127.0.0.1:31100-31119")
SMALL = {"memoryMib": 192, "diskMib": 256}
SECRETS = 'echo "$SECRET $(cat /etc/app/key)"'


class EarlierDaemon(Daemon):
    def call(self, method, path, body=None, status=200, **options):
        """Today's OpenAPI file does not describe its answers."""
        with self.open(method, path, body, **options) as response:
            text = response.read()
        assert response.status == status, text
        return json.loads(text or "null")


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.requests.append((body, dict(self.headers)))
        self.send_response(204)
        self.end_headers()


def install(build, prefix):
    for part in ("bin", "kit"):
        shutil.rmtree(prefix / part, ignore_errors=True)
        subprocess.run(["cp", "-RL", build / part, prefix], check=True)


def write_accounts(old, made):
    tenant = old.new_account(quotas={"cpus": 7})
    made.tenant_key, made.tenant = tenant.key, tenant.account["id"]
    made.narrow_key = old.new_key(environments=["app"]).key
    revoked = old.new_key()
    old.call("DELETE", f"/v1/keys/{revoked.key_id}", status=204)
    made.revoked_key = revoked.key


def write_sandboxes(old, made):
    made.running = Insider(old, name="running", environment="app", labels={"a": "b"}, **SMALL)
    leave_marks(old, "running")
    for name in ("paused", "stopped"):
        old.fork("running", name=name)
    old.post("paused", "pause")
    old.post("stopped", "stop")
    old.post("running", "snapshots", 201, name="saved")
    old.sh("running", "echo later >/later; echo served >/index.html; httpd -p 80 -h /")
    made.port = made.running.call("PUT", "/ports/80", {})
    made.command = made.running.start("echo before; until [ -e /go ]; do sleep 1; done; echo after")

    busybox = file("bin/busybox", Path("/bin/busybox").read_bytes(), mode=0o755)
    image = Image([[busybox, symlink("bin/sh", "busybox")]], config={"Env": ["FROM=image"]})
    old.sbx("image", "import", "team/app:1", "-", input=image.oci())
    old.create(name="halted", image="team/app:1", **SMALL)
    old.sh("halted", "echo disk >/mark")
    old.post("halted", "stop", keepMemory=False)
    old.post("halted", "snapshots", 201, name="disk-only")


def write_state(old, receiver):
    made = SimpleNamespace()
    secrets = {"variables": {"SECRET": "variable"}, "files": {"/etc/app/key": in_base64("file")}}
    old.call("POST", "/v1/environments", {"name": "app"} | secrets, 201)
    hook = {"url": f"http://{RECEIVER}:{receiver.server_port}/", "events": ["sandbox.deleted"]}
    made.webhook = old.call("POST", "/v1/webhooks", hook, 201)
    write_accounts(old, made)
    write_sandboxes(old, made)
    made.sandboxes, made.snapshots = old.sandboxes(), old.snapshots()
    made.audit = old.call("GET", "/v1/audit?limit=1000")["records"]
    made.monitors = {each["id"]: monitor_pids(each["id"]) for each in made.sandboxes}
    return made


@pytest.fixture(scope="module")
def receiver():
    with http.server.ThreadingHTTPServer((RECEIVER, 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def upgraded(state):
    prefix = state / "upgraded"
    prefix.mkdir()
    daemon = Daemon(prefix / "home", FLAGS, prefix / "bin/sbx")
    yield daemon
    print((daemon.home / "daemon.log").read_text()[-3000:])
    daemon.up()
    daemon.delete_all()
    daemon.down()
    shutil.rmtree(prefix)


@pytest.fixture(scope="module")
def made(upgraded, receiver):
    """What the earlier daemon has made. Today's runs once this is given."""
    old, prefix = EarlierDaemon(upgraded.home, FLAGS, upgraded.program), upgraded.home.parent
    install(RELEASE, prefix)
    old.up()
    made = write_state(old, receiver)
    install(BUILD, prefix)
    upgraded.sbx("down", "--keep-running")
    upgraded.up()
    made.running.daemon = upgraded
    return made


def test_everything_is_listed_as_it_was(upgraded, made):
    def only(items, *fields):
        return [[item[field] for field in fields] for item in items]

    fields = ("id", "name", "state", "image", "memoryMib", "labels", "environment", "createdAt")
    assert only(upgraded.sandboxes(), *fields) == only(made.sandboxes, *fields)
    assert only(made.sandboxes, "state") == [["running"], ["paused"], ["stopped"], ["stopped"]]
    assert only(upgraded.snapshots(), "id", "name") == only(made.snapshots, "id", "name")
    assert {sandbox: monitor_pids(sandbox) for sandbox in made.monitors} == made.monitors
    fields = ("time", "keyId", "action", "subject")
    records = upgraded.call("GET", "/v1/audit?limit=1000")["records"][: len(made.audit)]
    assert made.audit and only(records, *fields) == only(made.audit, *fields)


def test_the_running_sandbox_keeps_its_command_its_port_and_its_token(upgraded, made):
    assert_marks(upgraded, "running")
    upgraded.sh("running", "touch /go")
    assert upgraded.output("attach", "running", made.command) == "before\nafter"
    assert Visitor(made.port, upgraded.home / "ca.pem").get() == (200, b"served\n")
    status, itself = made.running.ask("GET", "/v1/sandboxes/running")
    assert (status, itself["id"]) == (200, made.running.id)


def test_the_earlier_monitor_forks_and_saves(upgraded, made):
    (copy,) = upgraded.fork("running")
    assert_marks(upgraded, copy)
    assert upgraded.sh(copy, SECRETS) == "variable file"
    upgraded.delete(copy)
    upgraded.post("running", "stop")
    upgraded.post("running", "resume")
    assert_marks(upgraded, "running")


@pytest.mark.parametrize("name", ["paused", "stopped"])
def test_a_sandbox_resumes_with_its_processes_files_and_secrets(upgraded, made, name):
    upgraded.post(name, "resume")
    assert_marks(upgraded, name)
    assert upgraded.sh(name, SECRETS) == "variable file"


def test_a_snapshot_starts_a_sandbox(upgraded, made):
    copy = upgraded.create(**{"from": "saved"})
    assert_marks(upgraded, copy)
    assert upgraded.sh(copy, f"[ ! -e /later ] && {SECRETS}") == "variable file"
    upgraded.delete(copy)


def test_a_disk_without_memory_boots(upgraded, made):
    upgraded.post("halted", "resume")
    assert upgraded.sh("halted", "echo $FROM $(busybox cat /mark)") == "image disk"


def test_the_image_and_the_environment_serve_a_new_sandbox(upgraded, made):
    box = upgraded.create(image="team/app:1", environment="app", **SMALL)
    script = "echo $FROM $SECRET $(busybox cat /etc/app/key)"
    assert upgraded.sh(box, script) == "image variable file"
    upgraded.delete(box)


def test_keys_keep_their_accounts_and_their_limits(upgraded, made):
    tenant = upgraded.using(made.tenant_key)
    account = tenant.call("GET", "/v1/account")
    assert (account["id"], account["quotas"]["cpus"]) == (made.tenant, 7)
    assert tenant.sandboxes() == []
    narrow = upgraded.using(made.narrow_key)
    assert {each["name"] for each in narrow.sandboxes()} == {"running", "paused", "stopped"}
    upgraded.using(made.revoked_key).error(401, "GET", "/v1/sandboxes")


def test_the_webhook_signs_with_its_secret(upgraded, made, receiver):
    def deleted():
        events = [Webhook(made.webhook["secret"]).verify(*each) for each in receiver.requests]
        return [event["data"]["sandboxId"] for event in events]

    halted = upgraded.get("halted")["id"]
    upgraded.delete(halted)
    eventually(lambda: halted in deleted(), "the event has come")
