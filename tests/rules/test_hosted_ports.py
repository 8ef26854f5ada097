"""The HTTPS proxy. The test is the server on a guest's port 8000, and so sees every byte."""

import socket

import pytest
from clients.monitor import TIMEOUT
from harness.sandbox import Sandbox
from harness.visitor import Exchange, host, read_head
from servers import serve

OK = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok"


@pytest.fixture
def box(daemon):
    return Sandbox(daemon)


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 8000)) as listening:
        listening.settimeout(TIMEOUT)
        yield listening


@pytest.fixture
def site(box):
    with serve(lambda _: (200, {}, b"hello\n")) as server:
        yield host(box, server.host.rpartition(":")[2])


@pytest.fixture
def relayed(box):
    return host(box, 8000)


def test_a_token_in_the_url_is_swapped_for_a_host_only_cookie(site):
    with site.open(f"/index.html?a=1&sbx_token={site.token}", headers={}) as response:
        assert response.status == 303
        assert response.getheader("Location") == f"{site.url.geturl()}index.html?a=1"
        cookie, *attributes = response.getheader("Set-Cookie").split("; ")
    assert {"Secure", "HttpOnly"} <= set(attributes) and "Domain" not in str(attributes)
    assert site.get(headers={"Cookie": cookie})[0] == 200
    assert site.get(headers={"Cookie": cookie, "Origin": "https://b.sbx.localhost"})[0] == 403


PREFLIGHT = {"Origin": "https://app.test", "Access-Control-Request-Method": "PUT"}


def test_a_preflight_is_answered_without_the_guest_and_opens_nothing(box, listener):
    site = host(box, 8000, wake=True)

    def preflight(headers):
        with site.open("/a", "OPTIONS", headers=PREFLIGHT | headers) as response:
            told = {k: v for k, v in response.getheaders() if k != "Date"}
            return response.status, told, response.read()

    status, told, body = first = preflight({})
    assert (status, told["Access-Control-Allow-Origin"], body) == (204, "*", b"")
    assert told["Access-Control-Allow-Headers"] == "*, Authorization"
    assert "Access-Control-Allow-Credentials" not in told
    assert preflight({"Cookie": f"__Host-sbx_token={site.token}"}) == first
    assert site.get("/a", "PUT", headers=PREFLIGHT)[0] == 401
    assert site.get("/a", "OPTIONS", headers={})[0] == 401
    box.daemon.post(box.id, "stop")
    assert preflight({}) == first and box.daemon.get(box.id)["state"] == "stopped"
    listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        listener.accept()


def test_a_preflight_to_a_public_port_is_for_its_server(box, listener):
    site = host(box, 8000, public=True)
    head = site.head_lines("OPTIONS / HTTP/1.1", *map(": ".join, PREFLIGHT.items()))
    with Exchange(site, listener, head) as exchange:
        assert exchange.head.startswith("OPTIONS / ") and "app.test" in exchange.head


def test_no_token_reaches_the_guest_or_a_log(box, relayed, listener):
    token = relayed.token
    head = relayed.head_lines(
        f"GET /a?sbx_token={token}&b=1 HTTP/1.1",
        f"Cookie: mine=1; __Host-sbx_token={token}",
        f"Referer: {relayed.url.geturl()}?sbx_token={token}",
        f"Authorization: Bearer {box.daemon.key}",
        "X-Forwarded-For: 198.51.100.99",
    )
    with Exchange(relayed, listener, head) as exchange:
        assert exchange.head.startswith("GET /a?b=1 HTTP/1.1") and "mine=1" in exchange.head
        assert "sbx_" not in exchange.head and "198.51.100.99" not in exchange.head
        cookies = "Set-Cookie: a=1; Domain=sbx.localhost\r\nSet-Cookie: __Host-sbx_token=x\r\n"
        exchange.server.sendall(OK.replace(b"Connection", cookies.encode() + b"Connection"))
        answer = read_head(exchange.at_client)
    assert "Set-Cookie: a=1\r\n" in answer and "sbx_token" not in answer
    assert token not in (box.daemon.home / "daemon.log").read_text()


def test_ambiguous_and_oversized_requests_never_reach_the_guest(relayed, listener):
    chunked = "Transfer-Encoding: chunked"
    for lines in (
        ["Content-Length: 4", chunked],
        ["Content-Length: 4", "Content-Length: 5"],
        ["Transfer-Encoding: gzip, chunked"],
        ["Transfer-Encoding : chunked"],
        [chunked, chunked],
        ["Host: other.sbx.localhost"],
        ["A: b\nContent-Length: 4"],
        ["A: b", " folded"],
        ["Connection: " + "," * 8000],
        ["A: " + "b" * 100_000],
    ):
        with relayed.connect() as client:
            client.sendall(relayed.head_lines("POST / HTTP/1.1", *lines))
            assert client.recv(12)[9:] in (b"400", b"431"), lines[0][:40]
    with Exchange(relayed, listener, relayed.head_lines("GET /first HTTP/1.1")) as exchange:
        assert exchange.head.startswith("GET /first ")


def test_a_server_that_knows_only_localhost_is_asked_by_that_name_behind_a_token(box):
    def answer(request):
        own = f"localhost:{port}"
        if request.headers["Host"] != own:
            return 403, {}, b"Blocked request"
        return 200, {"Location": f"http://{own}/next"}, request.headers.get("Origin", "").encode()

    with serve(answer) as server:
        port = server.host.rpartition(":")[2]
        site = host(box, port)
        origin = site.url.geturl().rstrip("/")
        with site.open(headers={"X-Sandboxer-Token": site.token, "Origin": origin}) as response:
            assert response.read().decode() == f"http://localhost:{port}"
            assert response.getheader("Location") == f"{origin}/next"
        assert site.get()[0] == 200 and len(server.requests) == 3
        assert host(box, port, public=True).get()[0] == 403
        foreign = {"Origin": f"{origin}.example"}
        answered = host(box, port, public=True, localhost=True).get(headers=foreign)
        assert answered == (200, foreign["Origin"].encode())


def test_idle_connections_hurt_nobody(box, site, repeats):
    address = ("127.0.0.1", site.url.port)
    idle = [socket.create_connection(address) for _ in range(repeats(100, 1000))]
    assert site.get()[0] == 200 and box.sh("echo fine") == "fine"
    for connection in idle:
        connection.close()


@pytest.mark.full
def test_a_slow_head_is_cut_off(site):
    with site.connect() as client:
        client.sendall(b"GET / HTTP/1.1\r\n")
        assert client.recv(12)[9:] in (b"", b"408")
