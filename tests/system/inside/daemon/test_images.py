"""Sandboxes from imported images. What an import makes of an archive is tested in tests/image."""

import os
import subprocess
from pathlib import Path

import pytest
from archives import Image, extract, file, folder, symlink
from harness.common import eventually
from harness.sandbox import Sandbox
from servers import docker_registry

SMALL = {"memoryMib": 192, "diskMib": 256}
CAP_NET_RAW = bytes.fromhex("0100000200200000") + bytes(12)
MUSL_PROGRAM = r"""#include <stdio.h>
int main(int argc, char **argv) { printf("%s from musl\n", argv[1]); }"""


@pytest.fixture
def daemon(daemon):
    yield daemon
    for image in daemon.call("GET", "/v1/images")["images"]:
        daemon.sbx("image", "rm", image["name"])


def app_image():
    busybox = Path("/bin/busybox").read_bytes()
    tools = "sh id pwd cat grep stat ls".split()
    lower = [file("bin/busybox", busybox, mode=0o755), file("gone")]
    lower += [symlink(f"bin/{name}", "busybox") for name in tools]
    upper = [
        file(".wh.gone"),
        file("etc/passwd", b"root:x:0:0::/:/bin/sh\napp:x:500:500::/home/app:/bin/sh\n"),
        file("etc/group", b"app:x:500:\nextra:x:600:app\n"),
        file("opt/grep", busybox, mode=0o755, xattrs={"security.capability": CAP_NET_RAW}),
        symlink("etc/resolv.conf", "/nowhere"),
        folder("srv/app", uid=500, gid=500),
    ]
    config = {"Env": ["PATH=/bin", "A=image", "B=image"], "User": "app", "WorkingDir": "/srv/app"}
    return Image([lower, upper], compress=bytes, config=config)


@pytest.mark.full
def test_an_image_gives_its_files_variables_user_and_directory(daemon, tmp_path):
    layout = extract(app_image().oci(), tmp_path)
    assert daemon.output("image", "import", "team/app:1", layout) == "team/app:1"
    assert daemon.call("GET", "/v1/images/team%2Fapp:1")["user"] == "app"
    assert "team/app:1" in daemon.output("image", "ls")
    too_small = {"image": "team/app:1", "diskMib": 1}
    assert "at least the 128" in daemon.error(400, "POST", "/v1/sandboxes", too_small)

    box = Sandbox(daemon, image="team/app:1", env={"B": "sandbox"}, **SMALL)
    box.write("note", b"")
    assert box.sh("id -G; pwd; echo $A $B; stat -c %U note; ! [ -e /gone ]").splitlines() == [
        "500 600",
        "/srv/app",
        "image sandbox",
        "app",
    ]
    assert box.sh("id -u; pwd", user="root", cwd="..") == "0\n/srv"
    assert "0000000000002000" in box.sh("grep -c . /opt/grep; /opt/grep CapPrm /proc/self/status")
    with_init = {"image": "team/app:1", "init": True} | SMALL
    assert 'leave out "init"' in daemon.error(502, "POST", "/v1/sandboxes", with_init)

    daemon.sbx("image", "rm", "team/app:1")
    pool = daemon.home / "data/pool"
    eventually(lambda: not os.listdir(pool / "images"), "its disk is gone")
    assert all("-base-" in name for name in os.listdir(pool / "templates"))
    assert daemon.sh(daemon.fork(box.id)[0], "cat /etc/group; pwd").endswith("/srv/app")


@pytest.mark.long
def test_a_pulled_image_with_musl_and_no_shell_runs(daemon, tmp_path):
    compiler = ["musl-gcc", "-x", "c", "-o", tmp_path / "greet", "-"]
    subprocess.run(compiler, input=MUSL_PROGRAM, text=True, check=True)
    loader = next(Path("/lib").glob("ld-musl-*"))
    files = {"greet": tmp_path / "greet", f"lib/{loader.name}": loader}
    image = Image([[file(name, path.read_bytes(), mode=0o755) for name, path in files.items()]])

    with docker_registry(tmp_path, tmp_path / "storage") as host:
        copy = ["skopeo", "--insecure-policy", "copy", "--dest-tls-verify=false"]
        source = f"oci:{extract(image.oci(), tmp_path)}"
        subprocess.run([*copy, source, f"docker://{host}/bare:1"], check=True)
        assert b"missing" in daemon.sbx("image", "pull", f"{host}/missing", status=1).stderr
        name = daemon.output("image", "pull", f"{host}/bare:1")
    assert name == f"{host}/bare:1"
    box = Sandbox(daemon, image=name, **SMALL)
    assert daemon.output("exec", box.id, "/greet", "hello") == "hello from musl"
    assert b"not found" in daemon.sbx("shell", box.id, status=127).stderr
    assert box.read("/etc/hostname") == box.id.encode() + b"\n"
