"""No result tells where things are in the operator's networks."""

import ipaddress

import pytest

PUBLIC = "198.51.100.10"


@pytest.mark.parametrize(
    "address", ["10.9.8.7", "127.0.0.7", "203.0.113.7", "fd00::7", "::ffff:10.9.8.7"]
)
def test_an_internal_address_is_withheld(inspect, zone, address):
    kind = "AAAA" if ":" in address else "A"
    zone |= {"db.test": [("CNAME", "rack-7.test")], "rack-7.test": [(kind, address)]}
    report = inspect("dns", "probe_failed", "--allow-internal", name="db.test", type=kind)
    assert "records" not in report and address not in str(report)


def test_public_and_allowed_addresses_are_shown(inspect, zone):
    zone["db.test"] = [("A", "10.9.8.7"), ("A", PUBLIC), ("A", "10.1.0.1")]
    report = inspect("dns", "positive", "withheld", name="db.test", allowed=["10.1.0.0/16"])
    assert [record["value"] for record in report["records"]] == [PUBLIC, "10.1.0.1"]


@pytest.mark.parametrize("address", ["10.9.8.7", "fd00::7"])
def test_an_internal_address_is_not_given_a_name(inspect, zone, name_server, address):
    reverse = ipaddress.ip_address(address).reverse_pointer
    zone |= {reverse: [("PTR", "payroll.test")], "alias.test": [("CNAME", reverse)]}
    inspect("dns", "probe_failed", "internal", name=f"{reverse.upper()}.", type="PTR")
    assert not name_server.asked
    assert "payroll" not in str(inspect("dns", "probe_failed", name="alias.test", type="PTR"))
    inspect("dns", "positive", name=reverse, type="PTR", allowed=[address])


@pytest.mark.parametrize("address", [PUBLIC, "2001:db8::7"])
def test_a_public_address_is(inspect, zone, address):
    reverse = ipaddress.ip_address(address).reverse_pointer
    zone[reverse] = [("PTR", "site.test")]
    inspect("dns", "positive", name=reverse, type="PTR")


@pytest.mark.parametrize("kind", ["headers", "tls", "redirects", "cors"])
def test_a_refusal_does_not_name_the_address(inspect, zone, kind):
    zone["db.test"] = [("A", "127.0.0.7")]
    report = inspect(kind, "probe_failed", "internal", url="https://db.test", origin="null")
    assert "127.0.0.7" not in str(report)
