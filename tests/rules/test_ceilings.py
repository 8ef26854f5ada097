"""What an account's sandboxes may use together of the network, the disk and the pool."""

import shutil

from harness.common import MIB


def test_a_tenant_cannot_fill_the_pool_by_default(daemon):
    tenant, pool = daemon.new_account(), shutil.disk_usage(daemon.home / "data/pool").total // MIB
    assert tenant.account["quotas"]["diskMib"] == min(pool // 2, MIB)
    for body in ({"diskMib": pool}, {"diskMib": tenant.account["quotas"]["diskMib"]}):
        assert "MiB of disk" in tenant.error(403, "POST", "/v1/sandboxes", body)
