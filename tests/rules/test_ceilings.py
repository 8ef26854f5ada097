"""What an account's sandboxes may use together of the network, the disk and the pool."""

import shutil

from clients.monitor import TIMEOUT
from harness.common import MIB, eventually


def test_a_tenant_cannot_fill_the_pool_by_default(daemon):
    tenant, pool = daemon.new_account(), shutil.disk_usage(daemon.home / "data/pool").total // MIB
    assert tenant.account["quotas"]["diskMib"] == min(pool // 2, MIB)
    for body in ({"diskMib": pool}, {"diskMib": tenant.account["quotas"]["diskMib"]}):
        assert "MiB of disk" in tenant.error(403, "POST", "/v1/sandboxes", body)


def rates(daemon, *sandboxes):
    """As their monitors have them: Mbit, MiB and requests a second."""

    def of(limits):
        buckets = (limits["tx_rate_limiter"]["bandwidth"], *limits["rate_limiter"].values())
        network, data, requests = (each["size"] * 1000 / each["refill_time"] for each in buckets)
        return round(network * 8 / 1.02e6), round(data / MIB), round(requests)

    return [of(daemon.monitor(each).limits) for each in sandboxes]


def test_sandboxes_share_ceilings_that_they_cannot_lift(daemon):
    tenant = daemon.new_account()
    first = tenant.create(bandwidthMbit=0, diskBytesPerSecond=0, diskOpsPerSecond=10**6)
    assert rates(daemon, first) == [(500, 200, 10000)]
    tenant.sbx("net", "set", first, "--bandwidth", "0")
    assert rates(daemon, first) == [(500, 200, 10000)]
    assert tenant.call("GET", f"/v1/sandboxes/{first}/network")["bandwidthMbitInForce"] == 500

    (second,) = tenant.fork(first, bandwidthMbit=100)
    halves = [(250, 100, 5000), (100, 100, 5000)]
    eventually(lambda: rates(daemon, first, second) == halves, "each has half")

    limits = ("--max-disk-bandwidth", "4M", "--max-disk-iops", "400", "--max-bandwidth", "40")
    daemon.sbx("account", "set", tenant.account["name"], *limits)
    disk = {"type": "blk", "throttled": 0}
    daemon.monitor(first).counters["devices"].append(disk)

    def the_busy_one_leads():
        disk["throttled"] += 1
        return rates(daemon, first, second) == [(20, 3, 300), (20, 1, 100)]

    eventually(the_busy_one_leads, "the busy one leads")
    tenant.delete(first)
    eventually(lambda: rates(daemon, second) == [(40, 4, 400)], "the last one has all")


def test_a_monitor_that_refuses_its_share_is_asked_again(daemon):
    tenant = daemon.new_account()
    sandbox = tenant.create()
    with daemon.steps.failing("monitor PATCH /drives/root", times=1) as refused:
        daemon.sbx("account", "set", tenant.account["name"], "--max-disk-iops", "400")
        assert refused.wait(TIMEOUT)
        eventually(lambda: rates(daemon, sandbox) == [(500, 200, 400)], "it has its share")
