"""The HTTPS proxy. The guest relays its port 8000 to the test, which so sees every byte."""

import hashlib
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.common import MIB
from harness.outside import PUBLIC
from harness.sandbox import Prober
from harness.visitor import Exchange, host, read_head


@pytest.fixture(scope="module")
def box(node):
    with Prober(node) as sandbox:
        sandbox.listen(8000, f"nc {PUBLIC[0]} 8000")
        sandbox.sh("mkdir /www; echo hello >/www/index.html; httpd -p 127.0.0.1:8080 -h /www")
        yield sandbox


@pytest.fixture
def site(box):
    return host(box, 8080)


@pytest.fixture
def relayed(box):
    return host(box, 8000)


@pytest.fixture
def listener(outside):
    with outside.listen(PUBLIC[0], 8000) as listening:
        yield listening


def test_a_port_needs_its_own_token_unless_it_is_public(box, site, relayed):
    assert site.get() == (200, b"hello\n")
    assert site.get(headers={"Authorization": f"Bearer {site.token}"})[0] == 200
    for wrong in ("", relayed.token, box.daemon.key, site.token[:-1]):
        assert site.get(headers={"X-Sandboxer-Token": wrong})[0] == 401
    assert site.get(headers={"Host": "nothing.sbx.localhost"})[0] == 404

    url = box.daemon.output("host", "--public", box.id, "8080")
    assert url == site.url.geturl() and url in box.daemon.output("host", box.id)
    assert site.get(headers={}) == (200, b"hello\n")


def test_its_owner_can_inspect_it(node, site):
    assert node.call("POST", "/v1/inspect/headers", {"url": site.url.geturl()})["status"] == 200


def test_websockets_and_events_stream(relayed, listener):
    upgrade = ("Connection: Upgrade", "Upgrade: websocket")
    with Exchange(relayed, listener, relayed.head_lines("GET / HTTP/1.1", *upgrade)) as exchange:
        assert "Upgrade: websocket" in exchange.head
        exchange.server.sendall("\r\n".join(["HTTP/1.1 101 Go", *upgrade, "", "first"]).encode())
        assert " 101 " in read_head(exchange.at_client) and exchange.at_client.read(5) == b"first"
        exchange.client.sendall(b"\0second")
        assert exchange.at_server.read(7) == b"\0second"

    with Exchange(relayed, listener, relayed.head_lines("GET / HTTP/1.1")) as exchange:
        exchange.server.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        assert "text/event-stream" in read_head(exchange.at_client)
        for event in (b"data: 1\n", b"data: 2\n"):
            exchange.server.sendall(event)
            assert [exchange.at_client.readline() for _ in range(3)][1] == event


@pytest.mark.full
def test_large_bodies_stream_both_ways(relayed, listener, repeats):
    body = os.urandom(MIB) * repeats(2, 24)
    length = f"Content-Length: {len(body)}"
    head = relayed.head_lines("POST / HTTP/1.1", length)
    with Exchange(relayed, listener, head) as exchange, ThreadPoolExecutor() as pool:
        pool.submit(exchange.client.sendall, body)
        received = exchange.at_server.read(len(body))
        pool.submit(
            exchange.server.sendall, f"HTTP/1.1 200 OK\r\n{length}\r\n\r\n".encode() + received
        )
        assert length in read_head(exchange.at_client)
        assert (
            hashlib.md5(exchange.at_client.read(len(body))).digest() == hashlib.md5(body).digest()
        )


def test_a_server_that_is_missing_or_speaks_no_http_gives_502(box, relayed, listener):
    status, text = host(box, 8001).get()
    assert status == 502 and b"8001" in text
    with Exchange(relayed, listener, relayed.head_lines("GET / HTTP/1.1")) as exchange:
        exchange.server.sendall(b"SSH-2.0-Other\r\n")
        assert " 502 " in read_head(exchange.at_client)


def test_a_request_wakes_a_stopped_sandbox_only_with_the_token(box, site):
    box.call("POST", "/stop", {})
    assert site.get(headers={})[0] == 401 and host(box, 8080, wake=False).get()[0] == 503
    assert box.call("GET", "")["state"] == "stopped"
    assert host(box, 8080).get() == (200, b"hello\n")


@pytest.mark.full
def test_a_url_outlasts_a_restart_and_not_a_revocation(box, site, relayed, listener):
    box.daemon.down()
    box.daemon.up()
    assert site.get() == (200, b"hello\n")
    with Exchange(relayed, listener, relayed.head_lines("GET / HTTP/1.1")) as exchange:
        box.daemon.sbx("unhost", box.id, "8000")
        assert exchange.at_client.read(12)[9:] in (b"", b"404", b"410", b"502", b"503")
    assert relayed.get()[0] == 404
    assert host(box, 8000).token != relayed.token
    for port in ("0", "65536", "http"):
        assert '"port"' in box.error(400, "PUT", f"/ports/{port}", {})["message"]


@pytest.mark.full
def test_one_budget_covers_the_interface_and_hosted_ports(box, site):
    """Only a lower bound on the time, which a slow machine cannot break."""
    size, mbit = 256 << 10, 1
    box.sh(f"head -c {size} /dev/zero >/www/large")
    box.set_network(bandwidthMbit=mbit)
    with ThreadPoolExecutor() as pool:
        began = time.monotonic()
        echoed = pool.submit(box.sh, f"nc {PUBLIC[0]} 7 </www/large | tail -n+2 | wc -c")
        assert len(site.get("/large")[1]) == int(echoed.result()) == size
        assert time.monotonic() - began > 0.85 * 2 * size * 8 / (mbit * 1e6)
    box.set_network(bandwidthMbit=1000)
