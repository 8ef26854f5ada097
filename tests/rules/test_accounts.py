"""Quotas, and what the node shows of itself."""

import contextlib
import re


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


def test_health_is_public_and_metrics_are_the_operators(daemon, sandbox):
    assert daemon.call("GET", "/v1/health", key="") == {"status": "ok"}
    assert "security-contact" in daemon.error(404, "GET", "/.well-known/security.txt", key="")
    lines = daemon.new_key(scopes=["metrics"]).output("metrics").splitlines()
    assert all(re.fullmatch(r'# (HELP|TYPE) \w+ .+|\w+({\w+="\w+"})? \d+', line) for line in lines)
    assert {'sandboxer_sandboxes{state="running"} 1', "sandboxer_vcpus 1"} <= set(lines)


def test_requests_for_no_route_count_towards_the_rate(daemon):
    tenant = daemon.new_account(quotas={"requestsPerMinute": 2})
    assert [tenant.open("GET", "/v1/nothing").status for _ in range(3)] == [404, 404, 429]
