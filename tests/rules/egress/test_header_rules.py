"""E2B's rules put headers into a sandbox's requests, outside the sandbox."""

import pytest
from harness.e2b import api
from harness.markers import files_with

VALUE, NEWER = "first-9fA3kQ7zX1mB5", "second-7zX1mB59fA3kQ"


@pytest.fixture
def guest(node, new_guest):
    guest = new_guest()
    api(node, "POST", "/secrets", {"name": "key", "value": VALUE}, 201)
    headers = {"Authorization": "Bearer ${e2b.secrets.key}", "X-Team": "blue"}
    rules = {
        host: [{"transform": {"headers": headers}}] for host in ("api.test", "uncertified.test")
    }
    api(node, "PUT", f"/sandboxes/{guest.id}/network", {"rules": rules}, 204)
    return guest


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_they_go_to_their_host_alone_over_verified_tls(guest, sites, version, node):
    assert guest.curl(version, "-HAuthorization: own", "https://api.test/") == "hello"
    (seen,) = sites.seen()
    assert (seen["headers"]["authorization"], seen["headers"]["x-team"]) == (
        f"Bearer {VALUE}",
        "blue",
    )
    sites.forget()
    for url in ("https://other.test/", "http://api.test/", "https://uncertified.test/"):
        guest.curl(version, url)
    assert VALUE not in str(sites.seen())
    assert guest.curl(version, "https://api.test/mirror/", "-d", f"<{VALUE}>") not in (
        f"<{VALUE}>",
        "",
    )
    assert not files_with(node.home, [VALUE]) and VALUE not in str(guest.variables)


def test_a_change_or_removal_of_the_secret_or_the_rule_holds_at_once(guest, sites, node):
    def sent():
        sites.forget()
        guest.curl("https://api.test/")
        return str(sites.seen())

    api(node, "POST", "/secrets/key", {"value": NEWER})
    assert NEWER in sent()
    api(node, "DELETE", "/secrets/key", status=204)
    assert "Bearer" not in sent()
    api(node, "PUT", f"/sandboxes/{guest.id}/network", {}, 204)
    assert "blue" not in sent()
