"""How the SDKs upload, sync, watch and forward, against a stand-in for the daemon."""

import asyncio
import io
import os
import socket
import ssl
import subprocess
import tarfile
import threading
import time

import pytest
from harness.common import MIB
from harness.stand_in import StandIn, events, hold
from sandboxer import errors
from sdk_players import FLAVORS, Failure, Player, files_in, make_tree, receiving, refusing, settled

FILES = "/v1/sandboxes/b/files"
PUT, TREE, REMOVE = f"PUT {FILES}/archive", f"GET {FILES}/tree", f"DELETE {FILES}"
THEN, THEN_TEXT = 1_700_000_000, "2023-11-14T22:13:20.000Z"


@pytest.fixture
def server():
    with StandIn() as server:
        server.answers = {"GET /v1/sandboxes/b": {"id": "b"}, PUT: receiving(204), REMOVE: 204}
        yield server


@pytest.fixture(params=FLAVORS)
def sdk(request, server, run_node):
    return Player(request.param, server.url, run_node)


def old_tree(folder, files):
    """A sync need not wait for the second in which they were changed to end."""
    for name in files:
        make_tree(folder, {name: files[name] if isinstance(files, dict) else b""})
        (folder / name).chmod(0o644)
        os.utime(folder / name, (THEN, THEN))
    return folder


def listing(*names, **unlike):
    """Empty files as old_tree makes them, and folders where a name ends with a slash."""
    usual = {"type": "file", "size": 0, "mode": "0644", "modifiedAt": THEN_TEXT, "target": None}
    entries = [
        usual
        | {"name": name.rstrip("/")}
        | ({"type": "directory"} if name.endswith("/") else unlike.get(name, {}))
        for name in names
    ]
    return events(*({"type": "entry", "entry": entry} for entry in entries), {"type": "end"})


def removals(server):
    return {e.query["path"][0]: e.query["recursive"] == ["true"] for e in server.got(REMOVE)}


def test_what_an_upload_sends(sdk, server, tmp_path):
    big, odd = os.urandom(MIB + 1), os.fsdecode(b"odd\xff")
    kept = dict.fromkeys([odd, "src/build/a", "src/tmp", "doc/b.md"], b"")
    kept |= {"big": big, ".gitignore": b"*.log\n!keep.log\n", "keep.log": b""}
    folder = make_tree(tmp_path / "tree", ["src/a.o", "build/a", "tmp/a", "doc/x/y/a.md", "a.log"])
    make_tree(folder, kept)
    (folder / "big").chmod(0o4750)
    (folder / "link").symlink_to("t" * 200)
    (folder / "twin").hardlink_to(folder / "big")
    os.mkfifo(folder / "pipe")

    exclude = ["*.[[:lower:]]", "/build", "tmp/", "doc/**/a.md"]
    sdk("box.files.upload", folder, "/to", exclude=exclude, gitignore=True)
    (request,) = server.got(PUT)
    assert files_in(request) == kept
    with tarfile.open(fileobj=io.BytesIO(request.body)) as tar:
        assert tar.getmember("big").mode == 0o750 and "pipe" not in tar.getnames()
        assert [tar.getmember(name).linkname for name in ("link", "twin")] == ["t" * 200, "big"]


def test_a_sync_sends_what_differs(sdk, server, tmp_path):
    folder = old_tree(tmp_path / "tree", ["same", "size", "mode", "time", "d/new", "swap"])
    (folder / "link").symlink_to("same")
    server.answers[TREE] = listing(
        *["same", "size", "mode", "time", "link", "gone/", "gone/a", "swap/", "swap/a"],
        size={"size": 1},
        mode={"mode": "0755"},
        time={"modifiedAt": THEN_TEXT.replace(".000", ".500")},
        link={"type": "symlink", "target": "same"},
    )
    with pytest.raises(Failure, match="swap. is a folder on one side only"):
        sdk("box.files.sync", folder, "/to")
    assert not server.changes()
    assert sdk("box.files.sync", folder, "/to", delete=True) == {"sent": 5, "removed": 2}
    assert removals(server) == {"/to/gone": True, "/to/swap": True}
    assert files_in(server.got(PUT)[0]).keys() == {"size", "mode", "time", "d/new", "swap"}


def test_a_sync_never_deletes_what_is_left_out(sdk, server, tmp_path):
    folder = old_tree(tmp_path / "tree", {".gitignore": b"*.log\ncache/\n", "a.log": b""})
    there = ["a.log", "b.log", "cache/", "cache/a", "gone/", "gone/a", "gone/b.log"]
    server.answers[TREE] = listing(*there)
    not_empty = refusing(409, "conflict", "it is not empty", errno="ENOTEMPTY")
    server.answers[REMOVE] = [204, not_empty]
    options = {"exclude": ["*.o"], "gitignore": True, "delete": True}

    assert sdk("box.files.sync", folder, "/to", **options) == {"sent": 1, "removed": 1}
    assert list(removals(server).items()) == [("/to/gone/a", False), ("/to/gone", False)]
    assert server.got(TREE)[0].query["exclude"] == ["*.o"]

    old_tree(folder, ["gone"])
    with pytest.raises(Failure, match="gone. is a folder on one side only.*excluded or ignored"):
        sdk("box.files.sync", folder, "/to", **options)
    server.answers[TREE] = events()
    with pytest.raises(Failure, match="ended early"):
        sdk("box.files.sync", folder, "/to", delete=True)
    assert not any(removals(server).values()) and len(server.got(PUT)) == 1


async def everything_in(watch, most=None):
    found = []
    if hasattr(watch, "__aiter__"):
        async for change in watch:
            found.append((change.change, change.path))
            if len(found) == most:
                break
    else:
        for change in watch:
            found.append((change.change, change.path))
            if len(found) == most:
                break
    return found


def test_watching(sdk, server):
    watching = {"type": "watching"}
    changes = [{"type": "change", "change": "created", "path": path} for path in "ab"]
    server.answers[f"GET {FILES}/watch"] = [
        events(watching, *changes, then=hold),
        events(watching, {"type": "end"}),
        events(watching),
        events({"type": "error", "error": {"code": "not_found", "message": "it is not there"}}),
    ]

    async def python(client, box):
        watch = await settled(box.files.watch("/w", recursive=True, exclude=["*.o", "tmp/"]))
        assert await everything_in(watch, most=1) == [("created", "a")]
        began = time.monotonic()
        if sdk.flavor == "blocking":
            threading.Timer(0.05, watch.close).start()
        else:
            asyncio.get_running_loop().call_later(0.05, asyncio.ensure_future, watch.aclose())
        assert await everything_in(watch) == [("created", "b")] and time.monotonic() - began < 5

        assert await everything_in(await settled(box.files.watch("/ends"))) == []
        with pytest.raises(errors.ConnectionFailedError, match="watch again"):
            await everything_in(await settled(box.files.watch("/breaks")))
        with pytest.raises(errors.NotFoundError):
            await settled(box.files.watch("/missing"))

    sdk.play("watch", python)
    query = server.got(f"GET {FILES}/watch")[0].query
    assert query == {"path": ["/w"], "recursive": ["true"], "exclude": ["*.o", "tmp/"]}


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "both.pem"
    flags = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=stand-in"
    flags += " -addext subjectAltName=IP:127.0.0.1 -keyout -"
    path.write_bytes(subprocess.check_output(["openssl", "req", *flags.split()]))
    return path


def echo_at_the_end(exchange):
    """It greets in the packet of its head, and answers only after the client's half has closed."""
    assert exchange.headers["Upgrade"] == "sandboxer-tcp"
    assert exchange.headers["Authorization"] == "Bearer t"
    head = b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: sandboxer-tcp"
    exchange.wfile.write(head + b"\r\n\r\nhello")
    try:
        exchange.wfile.write(exchange.rfile.read())
    except ssl.SSLError as error:
        raise ConnectionError from error


def ask(forward, question):
    with socket.create_connection((forward.host, forward.port), timeout=10) as connection:
        if question:
            connection.sendall(question)
            connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("flavor", FLAVORS)
def test_forwarding(flavor, scheme, certificate, run_node, monkeypatch, caplog):
    server = StandIn()
    server.answers = {
        "GET /v1/sandboxes/b": {"id": "b"},
        "GET /v1/sandboxes/b/ports/80/stream": echo_at_the_end,
        "GET /v1/sandboxes/b/ports/81/stream": 403,
    }
    if scheme == "https":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        for name in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"):
            monkeypatch.setenv(name, str(certificate))
        monkeypatch.setenv("no_proxy", "127.0.0.1")

    async def python(client, box):
        async def close(forward):
            await settled(forward.aclose() if flavor == "asyncio" else forward.close())

        forward, data = await settled(box.forward(80)), os.urandom(3 * MIB)
        answers = await asyncio.gather(*(asyncio.to_thread(ask, forward, data) for _ in "12"))
        assert all(answer == b"hello" + data for answer in answers)
        with pytest.raises(errors.SandboxerError, match="another local_port"):
            await settled(box.forward(80, forward.port))
        with socket.create_connection((forward.host, forward.port), timeout=10) as still_open:
            assert await asyncio.to_thread(still_open.recv, 5) == b"hello"
            await close(forward)
            with pytest.raises(ConnectionResetError):
                still_open.recv(1)
        with pytest.raises(ConnectionRefusedError):
            ask(forward, b"")

        refused = await settled(box.forward(81))
        with pytest.raises(ConnectionResetError):
            await asyncio.to_thread(ask, refused, b"")
        await close(refused)
        assert "refused with 403" in caplog.text

    with server:
        Player(flavor, server.url.replace("http", scheme), run_node).play("forward", python)
