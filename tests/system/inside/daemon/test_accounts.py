"""Quotas, the records that an account leaves, and what the node shows of itself."""

import socket
import ssl
import time

import pytest
from harness.daemon import Daemon


@pytest.mark.full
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
