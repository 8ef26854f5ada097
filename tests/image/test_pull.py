"""Pulls from a real registry, which skopeo fills."""

import subprocess

import bcrypt
import pytest
from archives import ARCH, Image, extract, file, flip_byte
from servers import LOGIN, LOOPBACK, docker_registry, make_certificate, serve, token_issuer

LOWER = [file("a", b"1"), file("gone")]
IMAGE = Image([LOWER, [file(".wh.gone")]], config={"Env": ["A=1"]})
OTHER = Image([[file("other")]], architecture="riscv64")
INDEX = IMAGE.add_index([IMAGE.add_platform(OTHER, "riscv64"), IMAGE.add_platform(IMAGE, ARCH)])
CONTENTS = {"a": b"1"}


def push(archive, reference, folder, *options):
    copy = ["skopeo", "--insecure-policy", "copy", "--all", "--dest-tls-verify=false", *options]
    source = f"oci:{extract(archive, folder)}"
    subprocess.run([*copy, source, f"docker://{reference}"], check=True, capture_output=True)


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    return tmp_path_factory.mktemp("storage")


@pytest.fixture(scope="module")
def registry(tmp_path_factory, storage):
    folder = tmp_path_factory.mktemp("open")
    with docker_registry(folder, storage) as host:
        push(IMAGE.oci(), f"{host}/public", folder)
        push(IMAGE.oci(INDEX), f"{host}/team/app:oci", folder)
        push(IMAGE.oci(INDEX), f"{host}/team/app:docker", folder, "--format=v2s2")
        yield host


def test_single_image(tool, registry):
    pulled = tool.pull(f"{registry}/public")
    assert pulled.result == {
        "reference": f"{registry}/public:latest",
        "manifestDigest": IMAGE.manifest["digest"],
        "digest": IMAGE.config["digest"],
        "bytes": pulled.output.stat().st_size,
    }
    unpacked = tool.unpack(pulled.output)
    assert (unpacked.contents, unpacked.result["env"]) == (CONTENTS, ["A=1"])
    inspect = ["skopeo", "inspect", f"oci:{extract(pulled.output.read_bytes(), tool.folder)}"]
    assert IMAGE.manifest["digest"] in subprocess.check_output(inspect, text=True)


@pytest.mark.parametrize("name", [":oci", ":docker", f"@{INDEX['digest']}"])
def test_multi_platform_index(tool, registry, name):
    reference = f"{registry}/team/app{name}"
    assert tool.unpack(tool.pull(reference, "--plain-http").output).contents == CONTENTS
    other = tool.pull(reference, "--arch", "riscv64").output
    assert tool.unpack(other, "--arch", "riscv64").contents == {"other": b""}
    assert "no image for linux/s390x" in tool.pull(reference, "--arch", "s390x").error


def test_refusals(tool, registry):
    assert "404: manifest unknown" in tool.pull(f"{registry}/public:missing").error
    assert "raise --max-bytes" in tool.pull(f"{registry}/public", "--max-bytes", 100).error
    assert "use one for linux/s390x" in tool.pull(f"{registry}/public", "--arch", "s390x").error


@pytest.mark.parametrize("blob", [IMAGE.layers[1], IMAGE.config], ids=["layer", "config"])
def test_corrupted_blob(tool, registry, storage, blob):
    [path] = storage.glob(f"**/blobs/sha256/*/{blob['digest'].removeprefix('sha256:')}/data")
    sound = path.read_bytes()
    try:
        path.write_bytes(flip_byte(sound, 20))
        assert "the digest is" in tool.pull(f"{registry}/public").error
        for wrong_size in (sound[:-1], sound + b" "):
            path.write_bytes(wrong_size)
            assert "the size is" in tool.pull(f"{registry}/public").error
    finally:
        path.write_bytes(sound)


def check_login_is_needed(tool, reference):
    assert tool.unpack(tool.pull(reference, **LOGIN, **LOOPBACK).output).contents == CONTENTS
    assert "give a username and password" in tool.pull(reference, **LOOPBACK).error
    wrong = tool.pull(reference, username="alice", password="wrong", **LOOPBACK)
    assert "check the username and password" in wrong.error


def test_basic_auth(tool, registry, storage, tmp_path):
    hashed = bcrypt.hashpw(LOGIN["password"].encode(), bcrypt.gensalt(4))
    (tmp_path / "htpasswd").write_bytes(b"alice:" + hashed)
    auth = {"htpasswd": {"realm": "test", "path": str(tmp_path / "htpasswd")}}
    with docker_registry(tmp_path, storage, auth) as host:
        check_login_is_needed(tool, f"{host}/team/app:oci")


def test_token_auth(tool, registry, storage, tmp_path):
    certificate = make_certificate(tmp_path)
    with serve(token_issuer(certificate)) as issuer:
        token = {"realm": f"http://{issuer.host}/token", "service": "a registry", "issuer": "test"}
        token["rootcertbundle"] = str(certificate[0])
        with docker_registry(tmp_path, storage, {"token": token}) as host:
            pulled = tool.pull(f"{host}/public", **LOOPBACK)
            assert pulled.result["digest"] == IMAGE.config["digest"]
            assert len(issuer.requests) == 1
            check_login_is_needed(tool, f"{host}/team/app:oci")
