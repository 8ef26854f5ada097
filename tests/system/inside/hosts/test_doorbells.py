import pytest


@pytest.mark.hosts
def test_a_device_access_right_after_a_page_fault_is_no_error(shared_guest):
    """Each new process faults, and then rings a doorbell with no exit in between."""
    read = "dd if=/dev/vdb of=/dev/null bs=4k count=1 iflag=direct 2>/dev/null"
    assert shared_guest.sh(f"for i in $(seq 100); do {read} || exit; done; echo done") == "done"
