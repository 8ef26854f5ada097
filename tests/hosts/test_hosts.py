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


def test_a_kernel_that_is_too_old_is_told_what_it_lacks():
    said = Amd("max", "5.10").sh("""PATH=$PWD/build/bin:$PATH
        ! sbx doctor
        ! sbx up --offline
        sbx up --offline --waive landlock
        ! sbx run -- true""")
    assert "it cannot limit its workers" in said and "--waive landlock" in said
    assert "restrict io_uring as Linux 5.15 and later can" in said
