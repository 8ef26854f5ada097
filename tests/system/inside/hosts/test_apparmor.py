"""Only Ubuntu's kernel restricts user namespaces, so this shows just that the profile applies."""

import subprocess
from pathlib import Path

import pytest
from clients.monitor import BUILD

ALLOW = BUILD.parent / "tools/packaging/allow-userns"


@pytest.mark.hosts
def test_the_profile_applies_to_the_monitor_until_it_is_removed(tiny):
    def label():
        return Path(f"/proc/{tiny('halt').pids()[1]}/attr/current").read_text()

    subprocess.run(["mount", "-t", "securityfs", "none", "/sys/kernel/security"], check=True)
    subprocess.run([ALLOW, "sbx-vmm", "sbx"], check=True)
    assert label().startswith("sbx-vmm-")
    subprocess.run([ALLOW, "--remove", "sbx-vmm", "sbx"], check=True)
    assert label() == "unconfined\n" and not list(Path("/etc/apparmor.d").glob("sbx*"))
