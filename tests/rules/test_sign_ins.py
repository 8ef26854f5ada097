"""What a sign-in takes, and what ends it, over plain HTTP."""

import http.client
import json
from urllib.parse import urlsplit

import pytest
from harness.common import eventually


def send(daemon, method, path, body=None, **headers):
    connection = daemon.connection()
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request(method, path, body and json.dumps(body), headers | {"Connection": "close"})
    return connection.getresponse()


class SignedIn:
    def __init__(self, daemon, **options):
        self.daemon, link = daemon, daemon.call("POST", "/v1/sign-ins", options, 201)
        self.id, self.secret = link["id"], urlsplit(link["url"]).fragment
        answer = send(daemon, "POST", "/dashboard/sign-in", {"secret": self.secret})
        self.cookie, *self.attributes = answer.getheader("Set-Cookie").split("; ")
        self.csrf = json.load(answer)["csrf"]

    def send(self, method, path, body=None, **headers):
        headers = {"Cookie": self.cookie, "X_Sandboxer_Csrf": self.csrf} | headers
        return send(self.daemon, method, path, body, **headers)

    def status(self, **headers):
        return self.send("GET", "/v1/status", **headers).status


def test_it_takes_the_cookie_and_the_token_and_our_own_origin(daemon):
    first, second = SignedIn(daemon), SignedIn(daemon)
    own = (daemon.home / "endpoint").read_text().strip()
    assert first.cookie.startswith("__Host-")
    assert {"Path=/", "Secure", "HttpOnly", "SameSite=Strict"} < set(first.attributes)
    assert first.status() == first.status(Origin=own) == 200

    assert send(daemon, "GET", "/v1/status", Cookie=first.cookie).status == 401
    assert first.status(Cookie="") == first.status(X_Sandboxer_Csrf=second.csrf) == 401
    for origin in ("null", "http://127.0.0.1:1", own + ".sbx.localhost", own.replace("p:", "ps:")):
        assert first.status(Origin=origin) == 403
    for secret in (first.secret, first.csrf, first.cookie.partition("=")[2]):
        assert daemon.open("GET", "/v1/status", key=secret).status == 401
        assert send(daemon, "POST", "/dashboard/sign-in", {"secret": secret}).status == 401
        assert send(daemon, "POST", "/desktop/open", {"secret": secret}).status == 401
        assert secret not in (daemon.home / "daemon.log").read_text()
    assert first.send("POST", "/v1/sign-ins").status == 403

    assert first.id in daemon.output("dashboard", "ls")
    daemon.sbx("dashboard", "revoke", first.id)
    assert (first.status(), second.status()) == (401, 200)


def test_it_has_the_rights_of_its_key_and_ends_with_that(daemon):
    reader = daemon.new_key(scopes=["read"])
    signed_in, owners = SignedIn(reader), SignedIn(daemon)
    assert signed_in.send("POST", "/v1/sandboxes").status == 403
    assert signed_in.send("DELETE", f"/v1/sign-ins/{owners.id}").status == 404
    assert [one["id"] for one in reader.call("GET", "/v1/sign-ins")["signIns"]] == [signed_in.id]
    daemon.call("DELETE", f"/v1/keys/{reader.key_id}")
    assert signed_in.status() == 401


@pytest.mark.full
def test_its_end_cuts_its_streams(daemon):
    box = daemon.create()
    for options in ({}, {"expiresInMs": 2000}):
        signed_in = SignedIn(daemon, **options)
        body, events = {"argv": ["sleep", "600"]}, "application/x-ndjson"
        stream = signed_in.send("POST", f"/v1/sandboxes/{box}/exec", body, Accept=events)
        assert json.loads(stream.readline())["type"] == "started"
        if not options:
            daemon.call("DELETE", f"/v1/sign-ins/{signed_in.id}", status=204)
        with pytest.raises(http.client.IncompleteRead):
            stream.read()
        eventually(lambda: signed_in.status() == 401, "it has ended")  # noqa: B023


def test_pages_have_a_strict_policy(daemon):
    for path in ("/dashboard/", "/desktop/", "/dashboard/icon.svg"):
        policy = send(daemon, "GET", path).getheader("Content-Security-Policy")
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and "*" not in policy
    assert send(daemon, "GET", "/").getheader("Location") == "/dashboard/"
    assert send(daemon, "GET", "/dashboard/..%2Fowner.key").status == 404
