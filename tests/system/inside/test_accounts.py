"""Quotas, the records that an account leaves, and what the node shows of itself."""

import contextlib
import re
import socket
import sqlite3
import ssl
import time

import pytest
from clients.monitor import BUILD
from harness.daemon import Daemon
from harness.markers import files_with, new_marker


def test_quotas_refuse_what_would_exceed_them(daemon):
    def limit(**quotas):
        daemon.call("PATCH", "/v1/accounts/operator", {"quotas": quotas})

    first = daemon.create()
    try:
        for quota, value, words in [
            ("sandboxes", 1, "1 sandboxes"),
            ("cpus", 1, "1 vCPUs"),
            ("memoryMib", 1000, "1000 MiB of memory"),
            ("diskMib", 5000, "5000 MiB of disk"),
        ]:
            limit(**{quota: value})
            for route in ("/v1/sandboxes", f"/v1/sandboxes/{first}/fork"):
                assert words in daemon.error(403, "POST", route)
            limit(**{quota: 0})
        limit(cpus=1, diskMib=10000)
        daemon.post(first, "stop", keepMemory=False)
        second = daemon.create()
        assert "vCPUs" in daemon.error(403, "POST", f"/v1/sandboxes/{first}/resume")
        headers = {"Authorization": f"Bearer {daemon.key}", "Content-Length": str(2 << 30)}
        with contextlib.closing(daemon.connection()) as upload:
            upload.request("PUT", "/v1/images/large", b"", headers)
            assert upload.getresponse().status == 403
        assert "disk" in daemon.error(
            403, "POST", f"/v1/sandboxes/{second}/snapshots", {"name": "s"}
        )
        assert daemon.call("GET", "/v1/account")["inUse"]["cpus"] == 1
    finally:
        limit(sandboxes=0, cpus=0, memoryMib=0, diskMib=0)


def test_too_many_requests_are_told_when_to_come_back(daemon):
    hasty = daemon.new_account(quotas={"requestsPerMinute": 2})
    for _ in range(2):
        hasty.call("GET", "/v1/account")
    with hasty.open("GET", "/v1/account") as response:
        assert response.status == 429 and 1 <= int(response.getheader("Retry-After")) <= 30
    assert "2 requests a minute" in hasty.error(429, "GET", "/v1/account")
    daemon.call("GET", "/v1/account")


def test_a_tenant_pulls_from_no_internal_address(daemon):
    with socket.create_server(("127.0.0.1", 0)) as registry:
        body = {"reference": f"127.0.0.1:{registry.getsockname()[1]}/a", "plainHttp": True}
        assert "internal" in daemon.new_account().error(400, "POST", "/v1/images", body)
        registry.setblocking(False)
        with pytest.raises(BlockingIOError):
            registry.accept()


def test_the_audit_log_and_the_usage_tell_what_happened(daemon):
    since = time.strftime("from=%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    holder, before = daemon.new_key(scopes=["create", "lifecycle"]), time.monotonic()
    used = daemon.call("GET", "/v1/usage")
    sandbox = holder.create()
    holder.error(403, "GET", f"/v1/sandboxes/{sandbox}")
    holder.post(sandbox, "pause")
    holder.delete(sandbox)

    records = daemon.call("GET", f"/v1/audit?{since}&limit=1000")["records"]
    assert [
        (r["action"], r["subject"], r["status"]) for r in records if r["keyId"] == holder.key_id
    ] == [
        ("POST /v1/sandboxes", sandbox, 201),
        ("GET /v1/sandboxes/{}", None, 403),
        ("POST /v1/sandboxes/{}/pause", sandbox, 200),
        ("DELETE /v1/sandboxes/{}", sandbox, 204),
    ]
    records = daemon.call("GET", f"/v1/usage/records?{since}")["records"]
    held = [(r["cpus"], r["memoryMib"], r["diskMib"]) for r in records if r["sandboxId"] == sandbox]
    assert held == [(1, 512, 4096), (0, 512, 4096)]
    more = {name: total - used[name] for name, total in daemon.call("GET", "/v1/usage").items()}
    seconds = more["memoryMibSeconds"] / 512
    assert 0 < more["vcpuSeconds"] < seconds < time.monotonic() - before
    assert more["diskMibSeconds"] / 4096 == pytest.approx(seconds, abs=0.01)
    assert "2026-01-31" in daemon.error(400, "GET", "/v1/usage?from=yesterday")
    daemon.new_account().error(403, "GET", "/v1/audit?account=operator")


def test_health_is_public_and_metrics_are_the_operators(daemon, sandbox):
    assert daemon.call("GET", "/v1/health", key="") == {"status": "ok"}
    assert "--security-contact" in daemon.error(404, "GET", "/.well-known/security.txt", key="")
    lines = daemon.new_key(scopes=["metrics"]).output("metrics").splitlines()
    assert all(re.fullmatch(r'# (HELP|TYPE) \w+ .+|\w+({\w+="\w+"})? \d+', line) for line in lines)
    assert {'sandboxer_sandboxes{state="running"} 1', "sandboxer_vcpus 1"} <= set(lines)


@pytest.mark.full
def test_the_api_has_tls_and_root_replaces_a_lost_key(folder):
    daemon = Daemon(folder / "home")
    daemon.up("--api-https", "127.0.0.1:7943", "--security-contact", "security@example.com")
    try:
        context = ssl.create_default_context(cafile=daemon.home / "ca.pem")
        plain = socket.create_connection(("127.0.0.1", 7943))
        with context.wrap_socket(plain, server_hostname="api.sbx.localhost") as link:
            link.sendall(b"GET /.well-known/security.txt HTTP/1.0\r\n\r\n")
            assert (
                b"\nContact: mailto:security@example.com\nExpires: 2" in link.makefile("rb").read()
            )
        remote = daemon.using(daemon.output("account", "create", "remote", "--max-cpus", "3"))
        remote.environment |= {"SANDBOXER_URL": "https://api.sbx.localhost:7943"}
        assert b"certificate" in remote.sbx("account", "show", status=1).stderr
        remote.environment |= {"SSL_CERT_FILE": str(daemon.home / "ca.pem")}
        assert '"cpus":3' in remote.output("account", "show")

        lost = daemon.key
        (daemon.home / "owner.key").unlink()
        daemon.down()
        daemon.up()
        daemon.error(401, "GET", "/v1/status", key=lost)
        assert "remote" in daemon.output("account", "ls")
        assert "POST /v1/accounts" in daemon.output("audit")
        daemon.down()
        (daemon.home / "data/secrets.key").write_bytes(b"\1" + bytes(32))
        assert b"secrets.key" in daemon.sbx("up", "--offline", status=1).stderr
    finally:
        daemon.down()


@pytest.mark.full
def test_a_database_of_version_2_opens_with_its_secrets_sealed(folder):
    daemon, value, token = Daemon(folder / "home"), new_marker("value"), new_marker("token")
    daemon.up()
    daemon.down()
    path = daemon.home / "data/db/state.db"
    path.write_bytes(b"")
    source = (BUILD.parent / "api/store/schema.c").read_text()
    migrations = ["".join(re.findall(r'"(.*?)"', part)) for part in source.split(",\n\n")]
    migrations[0] = migrations[0].removeprefix("api/store/schema.h")
    spec = f'{{"image":"base","imageId":"base","diskMib":4096,"env":{{"A":"{value}"}}}}'
    db = sqlite3.connect(path)
    db.executescript(f"""{migrations[0]} {migrations[1]} PRAGMA user_version = 2;
        INSERT INTO sandboxes (id, account, name, spec, machine_id, ephemeral, created_ns, walls,
            state, expires_ns, ssh_seed)
        VALUES ('{"a" * 16}', 1, 'old', '{spec}', 'b', 0, 1, 0, 'stopped', 0, zeroblob(32));
        INSERT INTO hosted_ports VALUES ('80-a', '{"a" * 16}', 80, '{token}', 0, 1, 1);""")
    db.close()
    daemon.up()
    try:
        key_of_zeroes = "AAAAC3NzaC1lZDI1NTE5AAAAIDtqJ7zOtqQtYqOo0CpvDXNlMhV3HeJDpjrASKGLWdop"
        assert daemon.get("old")["sshHostKey"] == f"ssh-ed25519 {key_of_zeroes}"
        assert daemon.call("GET", "/v1/sandboxes/old/ports")["ports"][0]["token"] == token
        daemon.wait_until_purged()
        assert not files_with(path.parent, [value, token])
        with sqlite3.connect(f"file:{path}?mode=ro", uri=True) as db:
            assert db.execute("SELECT secrets ->> '$.sealedEnv' FROM sandboxes").fetchone()[0]
    finally:
        daemon.down()
