"""A sandbox's files, over HTTP and with sbx."""

import base64
import contextlib
import filecmp
import http.client
import json
import os
import tarfile
import time

import pytest
from harness.archive import archive, directory, entry, hard_link, members, symlink
from harness.common import MIB, eventually, private_kib, process_status
from harness.leftovers import daemon_pids
from harness.sandbox import Sandbox, describe_tree


@pytest.fixture(scope="module")
def box(shared_daemon):
    """Its image has lost every program, so it has no shell and no tar."""
    with Sandbox(shared_daemon) as sandbox:
        sandbox.call("DELETE", "/files", status=204, path="/bin/busybox")
        assert sandbox.call("POST", "/exec", {"argv": ["sh"]})["exitCode"] == 127
        yield sandbox


def workers(box):
    return [process for process in box.processes() if process["pid"] != 1]


def test_write_read_stat_move_and_remove(box):
    data = os.urandom(200_000)
    box.write("/new/deep/a b+%", data, mode="750")
    assert box.read("/new/deep/a b+%") == data
    assert box.read("/new/deep/a b+%", offset=5, length=70_000) == data[5:70_005]
    box.write("007", b"")
    assert box.read("/root/007") == b""

    move = {"from": "/new/deep/a b+%", "to": "007"}
    assert box.error(409, "POST", "/files/move", move)["errno"] == "EEXIST"
    box.call("POST", "/files/move", move | {"overwrite": True}, status=204)
    found = box.stat("/root/007")
    assert [found[key] for key in ("name", "type", "size", "mode")] == [
        "007",
        "file",
        200_000,
        "0750",
    ]

    assert "recursive" in box.error(409, "DELETE", "/files", path="/new")["message"]
    box.call("DELETE", "/files", status=204, path="/new", recursive=True)
    assert box.error(404, "GET", "/files/stat", path="/new")["errno"] == "ENOENT"


def test_a_write_is_atomic_and_keeps_links_owner_and_mode(box):
    box.write("w/file", b"old", user="user", mode="600")
    box.call("PUT", "/files/archive", archive(symlink("link", "file")), 204, path="/home/user/w")
    connection = box.daemon.connection()
    headers = {"Authorization": f"Bearer {box.daemon.key}", "Content-Length": "1000"}
    connection.request("PUT", box.url("/files/content", path="/home/user/w/link"), b"half", headers)
    eventually(lambda: workers(box), "the write has begun")
    assert box.read("/home/user/w/file") == b"old"
    connection.close()
    eventually(lambda: not workers(box), "the write is given up")
    assert box.read("/home/user/w/file") == b"old" and box.names("/home/user/w") == ["file", "link"]

    box.write("/home/user/w/link", b"newer")
    assert box.stat("/home/user/w/link")["target"] == "file"
    found = box.stat("/home/user/w/link", follow=True)
    assert (found["size"], found["uid"], found["mode"]) == (5, 1000, "0600")
    box.write("/etc/hosts", b"a mount, so written in place")
    assert box.read("/etc/hosts") == b"a mount, so written in place"


def test_a_listing_comes_in_pages_with_exact_names(box):
    names = [b"10", b"a\nb", "é".encode(), b"\xff\xfe"]
    box.call(
        "PUT", "/files/archive", archive(*(entry(os.fsdecode(n)) for n in names)), 204, path="/l"
    )
    first = box.call("GET", "/files", path="/l", limit=1)
    second = box.call("GET", "/files", path="/l", cursor=first["nextCursor"])
    entries = first["entries"] + second["entries"]
    assert [e["name"] for e in entries] == ["10", "a\nb", "é", "\ufffd\ufffd"]
    assert base64.b64decode(entries[3]["nameBase64"]) == names[3] and second["nextCursor"] is None
    assert box.stat(b"/l/\xff\xfe") == entries[3]


def test_mistakes_are_explained(box):
    for status, method, route, body, query, message in [
        (400, "GET", "/files", None, {}, '"path" is required'),
        (400, "GET", "/files", None, {"path": "a\0b"}, "NUL"),
        (400, "GET", "/files", None, {"path": "/", "user": "ghost"}, "no user ghost"),
        (409, "GET", "/files", None, {"path": "/root", "user": "user"}, "Permission denied"),
        (409, "GET", "/files/content", None, {"path": "/etc"}, "Is a directory"),
        (400, "GET", "/files/content", None, {"path": "/dev/zero"}, "run a command"),
        (400, "PUT", "/files/content", b"", {"path": "/a", "mode": "9"}, "octal"),
        (409, "PUT", "/files/content", b"x" * MIB, {"path": "/etc/passwd/a"}, "Not a directory"),
        (400, "PUT", "/files/archive", b"x" * 512, {"path": "/tmp"}, "not an uncompressed tar"),
        (400, "PUT", "/files/archive", archive(entry("../a")), {"path": "/tmp"}, "leads out"),
        (400, "DELETE", "/files", None, {"path": "/", "recursive": True}, "not removed"),
    ]:
        assert message in box.error(status, method, route, body, **query)["message"]


@pytest.mark.parametrize("dialect", [tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT])
def test_archives_are_ordinary_tar(box, dialect):
    long, top = "d" * 90 + "/" + "f" * 90, f"/tar{dialect}"
    entries = [entry(long, data=b"x", mode=0o4755), entry("a", data=b"y"), hard_link("b", "a")]
    box.call("PUT", "/files/archive", archive(*entries, dialect=dialect), 204, path=top)
    found = members(box.download("/files/archive", path=top))
    assert list(found) == [".", "a", "b", "d" * 90, long]
    assert found[long].mode == 0o755 and found["b"].isfile() and found["b"].size == 1


def make_awkward_tree(top):
    deep = top / ("long" * 60) / os.fsdecode(b"\xff not UTF-8")
    deep.mkdir(parents=True)
    for name, mode in [("new\nline", 0o666), ("-rf", 0o755), ("a:b *", 0o400), ("é", 0o640)]:
        (deep / name).write_bytes(os.urandom(mode))
        (deep / name).chmod(mode)
    (top / "empty").mkdir(0o700)
    (top / "nothing").touch()
    (top / "dangling").symlink_to("/no/such/" + "x" * 200)
    (top / "up").symlink_to("..")
    (top / "hard").hardlink_to(deep / "-rf")
    deep.chmod(0o555)
    os.utime(deep, (1e9, 1e9))


def test_cp_carries_a_tree_there_and_back(box, folder):
    make_awkward_tree(folder / "tree")
    expected = describe_tree(folder / "tree")
    os.mkfifo(folder / "tree/fifo")
    assert b"left out fifo" in box.daemon.sbx("cp", folder / "tree", f"{box.id}:/tmp").stderr
    assert box.stat("/tmp/tree/empty")["mode"] == "0700"
    box.daemon.sbx("cp", f"{box.id}:/tmp/tree", folder / "back")
    assert describe_tree(folder / "back") == expected


def peak_resident_kib(process, pids):
    """The most that any of pids holds while process runs."""
    peak, deadline = 0, time.monotonic() + 600
    while process.poll() is None:
        assert time.monotonic() < deadline, "the copy does not end"
        with contextlib.suppress(KeyError):  # it has just exited
            peak = max(peak, *(int(process_status(pid)["VmRSS"].split()[0]) for pid in pids))
        time.sleep(0.2)
    return peak


def test_cp_streams_a_large_file_in_little_memory(box, folder, repeats):
    piece, daemon_pid = os.urandom(MIB), daemon_pids(box.daemon)[1]
    with open(folder / "large", "wb") as file:
        file.writelines(number.to_bytes(4) + piece for number in range(repeats(2, 48)))
    (folder / "large").chmod(0o751)
    for paths in (folder / "large", f"{box.id}:"), (f"{box.id}:large", folder / "back"):
        with box.daemon.popen("cp", *paths) as process:
            assert peak_resident_kib(process, [process.pid, daemon_pid]) < 32 * 1024
        assert process.returncode == 0
    assert filecmp.cmp(folder / "large", folder / "back", shallow=False)
    assert (folder / "back").stat().st_mode & 0o777 == 0o751


def test_a_stalled_reader_and_a_blocking_file_hold_up_only_themselves(box):
    daemon_pid = daemon_pids(box.daemon)[1]
    before, blocked = private_kib(daemon_pid), box.daemon.connection()
    headers = {"Authorization": f"Bearer {box.daemon.key}"}
    # A regular file whose read waits for the kernel's next message, and one of 256 GiB.
    blocked.request("GET", box.url("/files/content", path="/proc/kmsg"), headers=headers)
    with box.open("/files/content", path="/proc/1/pagemap"):

        def both_wait():
            first, second = workers(box), workers(box)
            return first == second and [w["state"] for w in first] == ["sleeping"] * 2

        eventually(both_wait, "both are held")
        assert box.read("/etc/passwd").startswith(b"root:")
        assert private_kib(daemon_pid) < before + 4096
    blocked.close()
    eventually(lambda: not workers(box), "both have ended with their clients")


@pytest.mark.full
def test_a_tree_that_fails_half_way_says_why(box, folder):
    entries = [directory("."), entry("a", data=bytes(MIB)), entry("b", mode=0o600)]
    box.call("PUT", "/files/archive", archive(*entries), 204, path="/half")
    with (
        box.open("/files/archive", path="/half", user="user") as response,
        pytest.raises(http.client.IncompleteRead),
    ):
        response.read()
    result = box.daemon.sbx("cp", "-u", "user", f"{box.id}:/half", folder, status=1)
    assert b"read /half/b: Permission denied" in result.stderr


@pytest.mark.full
def test_a_full_disk_fails_the_write_and_keeps_the_old_file(shared_daemon):
    with Sandbox(shared_daemon) as box:
        box.sh("mkdir /small && mount -t tmpfs -o size=1m tmpfs /small && echo old >/small/file")
        error = box.error(409, "PUT", "/files/content", bytes(4 * MIB), path="/small/file")
        assert error["errno"] == "ENOSPC" and box.sh("cat /small/file; ls -A /small") == "old\nfile"
        box.sh("mkfifo /small/fifo")
        assert "FIFO" in box.error(400, "GET", "/files/content", path="/small/fifo")["message"]
        assert list(members(box.download("/files/archive", path="/small"))) == [".", "file"]
        move = {"from": "/small/file", "to": "/file"}
        assert "copy it" in box.error(409, "POST", "/files/move", move)["message"]


@pytest.mark.full
def test_sbx_files_has_a_verb_for_each_route(box):
    def files(verb, path, *rest, **options):
        return box.daemon.output("files", verb, f"{box.id}:{path}", *rest, **options)

    files("mkdir", "/v/w", "--mode", "700")
    files("put", "/v/\x1b[2J\udcff", "--mode", "600", input=b"hello")
    assert [line.split()[-1] for line in files("ls", "/v").splitlines()] == [
        "NAME",
        r"\x1b[2J\xff",
        "w",
    ]
    files("mv", "/v/\x1b[2J\udcff", "/v/w/plain")
    assert files("cat", "/v/w/plain", "--offset", "1", "--length", "3") == "ell"
    assert json.loads(files("stat", "/v/w", "--json"))["mode"] == "0700"
    files("rm", "/v", "-r")
    files("stat", "/v", status=1)
    files("cat", "/etc/passwd", "-r", status=2)

    many = [f"{number:04}" for number in range(1100)]
    box.call("PUT", "/files/archive", archive(*map(entry, many)), 204, path="/many")
    assert [found["name"] for found in json.loads(files("ls", "/many", "--json"))] == many


def test_a_tilde_means_a_home(box, shared_daemon, folder):
    box.write("~/tilde/a", b"root's")
    box.write("~/b", b"user's", user="user")
    box.call("POST", "/files/move", {"from": "~user/b", "to": "~/tilde/b"}, 204)
    box.call("POST", "/files/mkdir", {"path": "~user/made"}, 204)
    assert box.names("/root/tilde") == ["a", "b"] and "made" in box.names("~user")
    assert box.read("~root/tilde/b") == b"user's" and box.stat("~")["name"] == "root"
    assert "./~ghost" in box.error(400, "PUT", "/files/content", b"", path="~ghost/a")["message"]
    for literal in ("./~ghost", "~$draft.docx"):
        box.write(literal, b"")
    assert {"~ghost", "~$draft.docx"} == {name for name in box.names("~") if "~" in name}

    assert "./~" in box.error(400, "DELETE", "/files", path="~user/", recursive=True)["message"]

    shared_daemon.sbx("cp", f"{box.id}:~", folder)
    assert os.listdir(folder) == ["home"]
    shared_daemon.sbx("cp", folder / "home/tilde", f"{box.id}:~user")
    box.call("DELETE", "/files", status=204, path="~/tilde", recursive=True)
    assert box.names("/home/user/tilde") == ["a", "b"] and "tilde" not in box.names("/root")
