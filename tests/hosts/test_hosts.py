"""The same guests on other CPUs and other host kernels."""

from pathlib import Path

import pytest
from emulators import Amd, Intel

LINES = Path(__file__).with_name("selection").read_text().splitlines()
SELECTION = [line for line in LINES if not line.startswith("#")]


@pytest.mark.parametrize("host", [Amd("max", "6.1"), Amd("max", "newest")], ids=str)
def test_guests_boot_work_and_are_saved(host):
    assert "skipped" not in host.pytest(*SELECTION)


@pytest.mark.parametrize("host", [Intel("arrow_lake", "newest")], ids=str)
def test_the_tour(host):
    assert "1 passed" in host.pytest("hosts/test_tour.py")


def test_an_old_kernel_with_backports_lacks_only_landlock():
    said = Amd("max", "5.10").sh("""PATH=$PWD/build/bin:$PATH
        sbx doctor
        sbx up --offline && exit 1
        sbx up --offline --waive landlock
        sbx new --name box --cpus 2
        sbx exec box -- sh -c 'echo "in memory" >/run/mark'
        sbx fork --name copy box && sbx stop copy && sbx resume copy
        sbx exec copy -- cat /run/mark""")
    assert "this kernel has none" in said and "kernel has no Landlock" in said
    assert "in memory" in said
