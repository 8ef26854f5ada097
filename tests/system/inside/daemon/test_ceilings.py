"""What an account's sandboxes may use together of the network and the disk."""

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


def test_of_sandboxes_that_share_a_ceiling_the_busy_one_leads(daemon):
    """Of the operator's account, which has its template already."""

    def limit(**quotas):
        daemon.call("PATCH", "/v1/accounts/operator", {"quotas": quotas})

    busy, idle = (
        daemon.create(diskBytesPerSecond=MIB << 10, diskOpsPerSecond=10**6) for _ in range(2)
    )
    limit(bandwidthMbit=40, diskBytesPerSecond=4 * MIB, diskOpsPerSecond=400)
    try:
        reading = "while :; do dd if=/dev/vda of=/dev/null bs=1M count=64 iflag=direct; done"
        daemon.post(busy, "commands", 201, argv=["sh", "-c", reading])
        parts = [(20, 3, 300), (20, 1, 100)]
        eventually(lambda: [rates(daemon, s) for s in (busy, idle)] == parts, "the busy one leads")
    finally:
        limit(bandwidthMbit=0, diskBytesPerSecond=0, diskOpsPerSecond=0)
