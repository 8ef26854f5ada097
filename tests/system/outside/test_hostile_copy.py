"""sbx cp against a stand-in daemon that sends what it likes. No guest is needed."""

import json
import os
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from harness.archive import archive, directory, entry, hard_link, symlink
from harness.daemon import Daemon
from harness.sandbox import describe_tree


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        described = {"name": "../outside/secret", "type": self.server.kind, "mode": "6755"}
        body = json.dumps(described).encode() if "/stat?" in self.path else self.server.content
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def copy(tmp_path):
    """Copies into tmp_path/into. Whatever happens, nothing else may change."""
    for name in ("into", "outside"):
        (tmp_path / name).mkdir()
    (tmp_path / "outside/secret").write_text("secret")
    before = describe_tree(tmp_path / "outside"), (tmp_path / "outside").stat().st_mode
    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    client = Daemon(tmp_path / "home")
    client.environment |= {
        "SANDBOXER_URL": f"http://127.0.0.1:{server.server_port}",
        "SANDBOXER_TOKEN": "key",
        "no_proxy": "*",
    }

    def run(content, source="box:/top/.", kind="directory", status=0):
        server.content, server.kind = content, kind
        return client.sbx("cp", source, tmp_path / "into", status=status).stderr.decode()

    yield run
    server.shutdown()
    server.server_close()
    assert (describe_tree(tmp_path / "outside"), (tmp_path / "outside").stat().st_mode) == before
    assert sorted(os.listdir(tmp_path)) == ["into", "outside"]


@pytest.mark.parametrize("dialect", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_names_that_lead_out_are_refused(copy, tmp_path, dialect):
    for bad in (
        entry("../outside/new"),
        entry("a/../../outside/new"),
        entry("./" * 100 + "../outside/new"),
        entry(f"{tmp_path}/outside/new"),
        directory("..", 0o777),
        hard_link("a", "../outside/secret"),
        hard_link("a", tmp_path / "outside/secret"),
    ):
        assert "leads out" in copy(archive(bad, dialect=dialect), status=1)


def test_no_link_is_followed_from_this_archive_or_an_earlier_one(copy):
    planted = symlink("door", "../outside")
    for behind in entry("door/new"), directory("door", 0o777), hard_link("a", "door/secret"):
        assert "not followed" in copy(archive(planted, behind), status=1)
        assert "not followed" in copy(archive(behind), status=1)
    assert "not followed" in copy(archive(entry("new")), source="box:/door", status=1)
    assert "not followed" in copy(b"x", source="box:/door", kind="file", status=1)
    assert "in the way" in copy(
        archive(directory("d", 0o777), symlink("d", "../outside")), status=1
    )
    assert "no usable name" in copy(archive(symlink(".", "../outside")), status=1)


def test_a_file_replaces_a_link_and_is_not_written_through_it(copy, tmp_path):
    (tmp_path / "into/soft").symlink_to("../outside/secret")
    (tmp_path / "into/hard").hardlink_to(tmp_path / "outside/secret")
    names = ("again", "hard", "soft")
    copy(archive(hard_link("again", "soft"), *(entry(name, data=b"new") for name in names)))
    assert [(tmp_path / "into" / name).read_text() for name in names] == ["new"] * 3


def test_devices_and_privileges_do_not_arrive(copy, tmp_path):
    into = tmp_path / "into"
    into.chmod(0o700)
    specials = [
        entry(kind.decode(), kind) for kind in (tarfile.CHRTYPE, tarfile.BLKTYPE, tarfile.FIFOTYPE)
    ]
    copy(archive(directory(".", 0o777), directory("d", 0o2755), entry("f", mode=0o6755), *specials))
    copy(b"x", source="box:/single", kind="file")
    modes = {path.name: path.stat().st_mode & 0o7777 for path in (into, *into.iterdir())}
    assert modes == {"into": 0o700, "d": 0o755, "f": 0o755, "single": 0o755}


def test_a_damaged_archive_is_an_error_and_leaves_no_half_file(copy, tmp_path):
    whole = archive(entry("file", data=bytes(5000)))
    assert "cut short" in copy(whole[:3000], status=1)
    assert "damaged" in copy(b"X" + whole[1:], status=1)
    assert "exceeds 4095" in copy(archive(entry("a/" * 3000 + "b")), status=1)
    assert "over 256 KiB" in copy(archive(entry("a" * 300_000)), status=1)
    assert r"\x1b[2J" in copy(archive(entry("../\x1b[2J")), status=1)
    assert not os.listdir(tmp_path / "into")
