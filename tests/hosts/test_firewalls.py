"""Runs the tests that need the real Docker and its kind, in the system that has them."""

from emulators import Amd


def test_beside_other_firewalls_and_apparmor():
    said = Amd("max", "usual").pytest("hosts/test_beside_firewalls.py", "hosts/test_apparmor.py")
    assert "skipped" not in said
