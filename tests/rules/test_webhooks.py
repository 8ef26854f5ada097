"""Webhooks, as the public Standard Webhooks library and a real receiver see them."""

import datetime
import http.server
import json
import socket
import ssl
import threading

import pytest
from harness.common import eventually
from servers import make_certificate
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

ALLOWED = "127.0.0.9"


class Receiver(http.server.ThreadingHTTPServer):
    """It answers with each of statuses, and then with 204."""

    def __init__(self, address=ALLOWED, certificate=None):
        super().__init__((address, 0), Handler)
        self.url = f"http://{address}:{self.server_port}/"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.url = self.url.replace("http", "https")
        self.requests, self.statuses, self.retry_after = [], [], None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def wait_for(self, count):
        eventually(lambda: len(self.requests) >= count, f"{count} requests have come")
        return self.requests


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 204)
        self.server.requests.append((body, dict(self.headers)))
        self.send_header("Location", f"{self.server.url}moved")
        if self.server.retry_after:
            self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()


@pytest.fixture
def daemon(unstarted):
    unstarted.up("--allow-internal", ALLOWED)
    return unstarted


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
        server.shutdown()


def hook(daemon, url, *events):
    return daemon.call("POST", "/v1/webhooks", {"url": url, "events": events or None}, 201)


def log_of(daemon, webhook):
    return daemon.call("GET", f"/v1/webhooks/{webhook['id']}/deliveries")["deliveries"]


def reason_of(daemon, webhook):
    listed = daemon.call("GET", "/v1/webhooks")["webhooks"]
    return next(each for each in listed if each["id"] == webhook["id"])["disabledReason"]


def test_every_event_arrives_signed_beside_a_receiver_that_never_answers(daemon, receiver):
    with socket.create_server((ALLOWED, 0)) as silent:
        stuck = hook(daemon, f"http://{ALLOWED}:{silent.getsockname()[1]}/")
        verifier = Webhook(hook(daemon, receiver.url)["secret"])
        sandbox = daemon.create()
        daemon.post(sandbox, "pause")
        daemon.post(sandbox, "resume")
        snapshot = daemon.post(sandbox, "snapshots", 201, name="s")["id"]
        (fork,) = daemon.fork(sandbox, ttlMs=1)
        daemon.wait_until_ended(fork)
        with daemon.open(
            "POST",
            f"/v1/sandboxes/{sandbox}/exec",
            {"argv": ["sh", "-c", "echo c >/proc/sysrq-trigger"]},
        ):
            daemon.wait_until_ended(sandbox)
        daemon.delete(sandbox)
        events = [verifier.verify(*request) for request in receiver.wait_for(12)]
        assert {each["state"] for each in log_of(daemon, stuck)} == {"pending"}

    def types_of(name):
        return [e["type"].partition(".")[2] for e in events if e["data"]["sandboxId"] == name]

    assert types_of(sandbox) == [
        "created",
        "ready",
        "paused",
        "resumed",
        "saved",
        "crashed",
        "deleted",
    ]
    assert types_of(fork) == ["created", "ready", "forked", "expired", "stopped"]
    assert events[4]["data"]["snapshotId"] == snapshot and events[7]["data"]["parentId"] == sandbox

    body, headers = receiver.requests[0]
    long_ago = datetime.datetime.now(datetime.UTC) - datetime.timedelta(minutes=6)
    stale = {
        "webhook-timestamp": str(int(long_ago.timestamp())),
        "webhook-signature": verifier.sign(headers["webhook-id"], long_ago, body),
    }
    for wrong in ((body, headers | stale), (body + " ", headers)):
        with pytest.raises(WebhookVerificationError):
            verifier.verify(*wrong)


@pytest.mark.full
def test_a_delivery_is_retried_across_a_crash_and_a_rotation(daemon, receiver):
    receiver.statuses += [307, 500]
    webhook = hook(daemon, receiver.url, "sandbox.ready")
    daemon.create()
    eventually(lambda: log_of(daemon, webhook)[0]["attempts"] == 2, "it has failed twice")
    assert log_of(daemon, webhook)[0]["status"] == 500
    new_secret = daemon.call("POST", f"/v1/webhooks/{webhook['id']}/rotate")["secret"]
    daemon.crash()

    (body, first), _, (last_body, last) = receiver.wait_for(3)
    assert (body, first["webhook-id"]) == (last_body, last["webhook-id"])
    assert first["webhook-timestamp"] < last["webhook-timestamp"]
    for secret in (webhook["secret"], new_secret):
        assert Webhook(secret).verify(last_body, last) == json.loads(body)
    eventually(
        lambda: "delivered" in daemon.output("webhook", "log", webhook["id"]), "it is logged"
    )


def test_each_old_secret_signs_until_its_own_overlap_ends(daemon, receiver):
    webhook = hook(daemon, receiver.url, "sandbox.created")
    route = f"/v1/webhooks/{webhook['id']}/rotate"
    second, third, fourth = (
        daemon.call("POST", route, body)["secret"] for body in ({}, {}, {"overlapMs": 0})
    )
    daemon.create()
    (request,) = receiver.wait_for(1)
    for secret in (webhook["secret"], second, fourth):
        assert Webhook(secret).verify(*request)
    with pytest.raises(WebhookVerificationError):
        Webhook(third).verify(*request)

    for _ in range(8):
        daemon.call("POST", route)
    assert "10 old secrets" in daemon.error(409, "POST", route)
    daemon.call("POST", route, {"overlapMs": 0})


def test_a_receiver_that_asks_for_a_pause_gets_no_event_meanwhile(daemon, receiver):
    receiver.statuses, receiver.retry_after = [429], "7200"
    webhook = hook(daemon, receiver.url, "sandbox.created", "sandbox.ready")
    daemon.create()
    eventually(lambda: log_of(daemon, webhook)[0]["attempts"], "it is tried")
    refused, held = log_of(daemon, webhook)
    assert (refused["status"], held["attempts"]) == (429, 0)
    for each in (refused, held):
        due, made = (
            datetime.datetime.fromisoformat(each[key]) for key in ("nextAttemptAt", "createdAt")
        )
        assert due - made > datetime.timedelta(hours=1)


def test_a_receiver_that_is_gone_gets_nothing_until_it_is_enabled(daemon, receiver):
    receiver.statuses = [410]
    webhook = hook(daemon, receiver.url, "sandbox.created", "sandbox.ready")
    daemon.create()
    eventually(lambda: log_of(daemon, webhook)[0]["attempts"], "it is tried")
    gone, *held = log_of(daemon, webhook)
    assert gone["state"] == "failed" and "410" in reason_of(daemon, webhook)
    assert not any(each["attempts"] or each["nextAttemptAt"] for each in held)
    assert "410" in daemon.output("webhook", "ls")
    missed = daemon.create()

    daemon.sbx("webhook", "enable", webhook["id"])
    assert reason_of(daemon, webhook) is None
    later = daemon.create()
    bodies = str(receiver.wait_for(3 + len(held)))
    assert later in bodies and missed not in bodies
    assert all(each["id"] in bodies for each in held)


def test_only_a_receiver_that_has_failed_through_all_retries_is_given_up_on(daemon, receiver):
    receiver.statuses = [500] * 100
    dead, flaky = (hook(daemon, receiver.url, "sandbox.created") for _ in range(2))
    daemon.delete(daemon.create())
    eventually(lambda: all(log_of(daemon, w)[0]["attempts"] for w in (dead, flaky)), "both fail")
    daemon.down()
    daemon.sql("UPDATE deliveries SET attempts = 9, due_ns = 1")
    earlier = f"failing_since_ns - {42 * 3600 * 10**9}"
    daemon.sql(f"UPDATE webhooks SET failing_since_ns = {earlier} WHERE id = '{dead['id']}'")
    daemon.up("--allow-internal", ALLOWED)
    eventually(
        lambda: all(log_of(daemon, w)[0]["state"] == "failed" for w in (dead, flaky)), "both end"
    )
    assert "has failed since" in reason_of(daemon, dead) and reason_of(daemon, flaky) is None


@pytest.mark.full
def test_a_receiver_on_https_gets_every_retry_until_the_delivery_fails(daemon, folder):
    def attempt(number):
        eventually(lambda: log_of(daemon, webhook)[0]["attempts"] >= number, "it is tried")
        return log_of(daemon, webhook)[0]

    def restart_at(moment):
        ahead = datetime.datetime.fromisoformat(moment) - datetime.datetime.now(datetime.UTC)
        daemon.environment["SANDBOXER_CLOCK_AHEAD"] = str(max(int(ahead.total_seconds()) + 1, 0))
        daemon.restart("--allow-internal", ALLOWED)

    certificate = make_certificate(folder, ALLOWED)
    with Receiver(certificate=certificate) as receiver:
        receiver.statuses = [503] * 100
        webhook = hook(daemon, receiver.url, "sandbox.deleted")
        daemon.delete(daemon.create())
        delivery = attempt(1)
        assert "certificate" in delivery["error"] and not receiver.requests
        untrusted = delivery["attempts"]
        daemon.environment["SSL_CERT_FILE"] = str(certificate[0])
        for _ in range(10 - untrusted):
            assert delivery["state"] == "pending" and reason_of(daemon, webhook) is None
            restart_at(delivery["nextAttemptAt"])
            delivery = attempt(delivery["attempts"] + 1)
            if delivery["attempts"] == 10:
                break
        receiver.shutdown()

    assert (delivery["state"], delivery["status"], delivery["attempts"]) == ("failed", 503, 10)
    assert not delivery["nextAttemptAt"] and "has failed since" in reason_of(daemon, webhook)
    assert int(daemon.environment["SANDBOXER_CLOCK_AHEAD"]) > 41 * 3600
    assert len(receiver.requests) >= 8
    for body, headers in receiver.requests:
        assert Webhook(webhook["secret"]).verify(body, headers)["type"] == "sandbox.deleted"
        assert headers["webhook-id"] == delivery["id"]


def test_internal_addresses_are_refused_in_every_form(daemon, receiver):
    for host in (
        "127.0.0.1",
        "localhost",
        "2130706433",
        "0x7f.1",
        "[::1]",
        "[::ffff:127.0.0.1]",
        "a@0",
    ):
        assert "internal" in daemon.error(400, "POST", "/v1/webhooks", {"url": f"http://{host}/"})
    for url in ("file:///etc/passwd", "http://", "http://a/\r\nX: y"):
        assert "url" in daemon.error(400, "POST", "/v1/webhooks", {"url": url})

    with Receiver("127.0.0.1") as hidden:
        webhook = hook(daemon, f"http://name.localhost:{hidden.server_port}/", "sandbox.created")
        daemon.create()
        assert "internal" in eventually(lambda: log_of(daemon, webhook)[0]["error"], "it is tried")
        assert not hidden.requests
        hidden.shutdown()
