"""Images from a sandbox's disk, archives from images, and images that begin with a server."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from archives import Image, extract, file, folder, symlink
from harness.common import eventually
from harness.markers import new_marker
from harness.sandbox import Sandbox

pytestmark = pytest.mark.full
SMALL = {"memoryMib": 192, "diskMib": 256}
CAP_NET_RAW = bytes.fromhex("0100000200200000") + bytes(12)
START = "head -c 8 /dev/urandom | md5sum >seed; echo $$ >pid; sleep 1; exec httpd -f -p 8000"
READY = "wget -qO- localhost:8000/seed"


@pytest.fixture
def daemon(daemon):
    yield daemon
    daemon.delete_all()
    daemon.delete_each("environments")
    for image in daemon.call("GET", "/v1/images")["images"]:
        daemon.sbx("image", "rm", image["name"])


def app_archive():
    busybox = Path("/bin/busybox").read_bytes()
    entries = [
        file("bin/busybox", busybox, mode=0o755, xattrs={"security.capability": CAP_NET_RAW}),
        symlink("bin/sh", "busybox"),
        file("etc/profile", b"PATH=/bin\nfor each in /etc/profile.d/*; do . $each; done"),
        folder("etc/profile.d"),
        file("etc/sandboxer/on-copy", b"#!/bin/sh\n[ -z $FAIL ] && echo $WHO >copy", mode=0o755),
        folder("run/database", uid=1000),
    ]
    config = {"Env": ["PATH=/opt/app/bin:/bin"], "User": "1000", "WorkingDir": "/work/app"}
    config |= {"Entrypoint": ["sh", "-c"], "Cmd": ["echo own >own; cat own"]}
    return Image([entries], compress=bytes, config=config).oci()


@pytest.mark.long
def test_a_commit_keeps_files_and_settings_and_no_secret_and_exports_for_others(daemon, tmp_path):
    secret = new_marker("secret")
    daemon.sbx("image", "import", "app", "-", input=app_archive())
    daemon.sbx("env", "create", "keys")
    daemon.sbx("env", "set", "keys", f"API_KEY={secret}")
    daemon.sbx("env", "file", "keys", "/opt/key", input=new_marker("file").encode())
    box = Sandbox(daemon, image="app", environment="keys", main=True, memoryMib=192, diskMib=1024)
    assert box.call("GET", "/commands/main/output")["stdout"] == "own\n"
    box.sh(f"touch /run/database/socket .env {'long' * 40}; echo $API_KEY >leak; ln own hard")
    assert box.sh("sh -lc 'echo $PATH'") == "/opt/app/bin:/bin"
    box.sh("mknod /null c 1 3; touch /set-id; chown 7:8 /set-id; chmod 6750 /set-id", user="0")

    refusal = box.error(409, "POST", "/commit", {"name": "saved"})
    assert refusal["paths"] == ["/work/app/leak"] and secret not in refusal["message"]
    daemon.sbx("image", "commit", box.id, "saved", "--leave-out", "/work/app/leak")
    copy = Sandbox(daemon, image="saved", **SMALL)
    assert copy.sh("echo $API_KEY; id -u; ls -A").split() == [
        "1000",
        *(".env", "hard", "long" * 40, "own"),
    ]

    daemon.sbx("image", "export", "saved", archive := tmp_path / "saved.tar")
    inspected = subprocess.check_output(["skopeo", "inspect", "--config", f"oci-archive:{archive}"])
    assert json.loads(inspected)["config"]["Entrypoint"] == ["sh", "-c"]
    layout, root = extract(archive.read_bytes(), tmp_path), tmp_path / "root"
    subprocess.run(["umoci", "raw", "unpack", "--image", f"{layout}:latest", root], check=True)
    set_id = (root / "set-id").stat()
    assert (set_id.st_uid, set_id.st_gid, set_id.st_mode & 0o7777) == (7, 8, 0o6750)
    assert (root / "null").stat().st_rdev == os.makedev(1, 3)
    assert (root / "work/app/hard").stat().st_nlink == 2 and not (root / "opt/key").is_symlink()
    assert b"security.capability=" + CAP_NET_RAW in archive.read_bytes()
    assert secret.encode() not in archive.read_bytes()
    eventually(lambda: not os.listdir(daemon.home / "data/pool/snapshots"), "no copy is left")


def test_every_sandbox_of_a_ready_image_begins_with_its_server_and_is_told_that_it_is_a_copy(
    daemon,
):
    settings = "--start", START, "--ready", READY
    daemon.sbx("image", "import", "ready", "-", *settings, input=app_archive())
    first, second = (Sandbox(daemon, image="ready", env={"WHO": who}, **SMALL) for who in "ab")
    assert first.sh(READY) == second.sh(READY)
    assert (first.read("copy"), second.read("copy")) == (b"a\n", b"b\n")
    assert first.call("GET", "/commands/start")["pid"] == int(first.read("pid"))
    assert daemon.sh(daemon.fork(first.id, env={"WHO": "fork"})[0], "cat copy") == "fork"
    failing = {"image": "ready", "env": {"FAIL": "1"}} | SMALL
    assert "on-copy failed with 1" in daemon.error(502, "POST", "/v1/sandboxes", failing)

    daemon.post(first.id, "stop", keepMemory=False)
    daemon.post(first.id, "resume")
    assert first.sh(READY) != second.sh(READY)


def test_a_server_that_fails_is_reported_with_its_output(daemon):
    settings = "--start", "echo no port >&2; exit 3", "--ready", "false"
    daemon.sbx("image", "import", "broken", "-", *settings, input=app_archive())
    message = daemon.error(502, "POST", "/v1/sandboxes", {"image": "broken"} | SMALL)
    assert "start command exited with 3" in message and "no port" in message
