"""What an account's sandboxes may use together of the network, the disk and the pool."""

import http.client
import json
import socket

import pytest
from harness.common import MIB, eventually


def rates(daemon, sandbox):
    """As its monitor has them: Mbit, MiB and requests a second."""
    connection = http.client.HTTPConnection("monitor")
    connection.sock = socket.socket(socket.AF_UNIX)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(daemon.home / "data/run")
        connection.sock.connect(f"{sandbox}.api")
    connection.request("GET", "/vm/config")
    config = json.load(connection.getresponse())
    connection.close()
    disk = config["drives"][0]["rate_limiter"]
    buckets = (
        config["network-interfaces"][0]["tx_rate_limiter"]["bandwidth"],
        disk["bandwidth"],
        disk["ops"],
    )
    network, data, requests = (each["size"] * 1000 / each["refill_time"] for each in buckets)
    return round(network * 8 / 1.02e6), round(data / MIB), round(requests)


def test_sandboxes_share_ceilings_that_they_cannot_lift(daemon):
    tenant = daemon.new_account()
    try:
        first = tenant.create(bandwidthMbit=0, diskBytesPerSecond=0, diskOpsPerSecond=10**6)
        assert rates(daemon, first) == (500, 200, 10000)
        tenant.sbx("net", "set", first, "--bandwidth", "0")
        assert rates(daemon, first) == (500, 200, 10000)
        assert tenant.call("GET", f"/v1/sandboxes/{first}/network")["bandwidthMbitInForce"] == 500

        (second,) = tenant.fork(first, bandwidthMbit=100)
        halves = [(250, 100, 5000), (100, 100, 5000)]
        eventually(lambda: [rates(daemon, s) for s in (first, second)] == halves, "each has half")

        limits = ("--max-disk-bandwidth", "4M", "--max-disk-iops", "400", "--max-bandwidth", "40")
        daemon.sbx("account", "set", tenant.account["name"], *limits)
        reading = "while :; do dd if=/dev/vda of=/dev/null bs=1M count=64 iflag=direct; done"
        tenant.post(first, "commands", 201, argv=["sh", "-c", reading])
        parts = [(20, 3, 300), (20, 1, 100)]
        eventually(
            lambda: [rates(daemon, s) for s in (first, second)] == parts, "the busy one leads"
        )
        tenant.delete(first)
        eventually(lambda: rates(daemon, second) == (40, 4, 400), "the last one has all")
    finally:
        tenant.delete_all()
