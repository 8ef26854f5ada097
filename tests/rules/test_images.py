"""Which imports and pulls are refused. What an import makes is tested in tests/image."""

import base64
import contextlib
import gzip
import json
import os
import socket

import pytest
from archives import Image, blob_path, file, flip_byte
from harness.common import eventually
from servers import serve


def test_a_damaged_or_oversized_archive_leaves_nothing(daemon):
    archive = Image([[file("a", os.urandom(9000))]], compress=bytes).oci()
    for body, message in [
        (flip_byte(archive, 6000), "digest"),
        (archive[:7000], "damaged"),
        (gzip.compress(archive)[:-9], "damaged"),
        (b"", "neither a tar archive"),
    ]:
        assert message in daemon.error(400, "PUT", "/v1/images/bad", body)

    connection = daemon.connection()
    headers = {"Authorization": f"Bearer {daemon.key}", "Content-Length": str(65 << 30)}
    connection.request("PUT", "/v1/images/bad", headers=headers)
    assert connection.getresponse().status == 413
    connection.close()
    assert "built in" in daemon.error(409, "PUT", "/v1/images/base", archive)
    assert '"image"' in daemon.error(400, "PUT", "/v1/images/..%2Fx", archive)
    assert not daemon.call("GET", "/v1/images")["images"]
    assert not os.listdir(daemon.home / "data/pool/images")

    for _ in range(2):  # the second replaces the first
        events = daemon.call("PUT", "/v1/images/good", archive, events=True)
        assert events[-1]["image"]["kind"] == "oci"
    eventually(lambda: len(os.listdir(daemon.home / "data/pool/images")) == 1, "one is left")


def test_only_an_operator_names_an_internal_registry_and_it_leads_no_further(daemon):
    with (
        serve(lambda _: (404, {}, b"")) as hidden,
        serve(lambda _: (307, {"Location": f"http://{hidden.host}/"}, b"")) as registry,
    ):
        pull = ("image", "pull", "--plain-http", f"{registry.host}/app")
        for caller, requests in ((daemon.new_account(), 0), (daemon, 1)):
            assert b"allow-internal" in caller.sbx(*pull, status=1).stderr
            assert (len(registry.requests), hidden.requests) == (requests, [])


def test_a_tenant_pulls_from_no_internal_address(daemon):
    with socket.create_server(("127.0.0.1", 0)) as registry:
        body = {"reference": f"127.0.0.1:{registry.getsockname()[1]}/a", "plainHttp": True}
        assert "internal" in daemon.new_account().error(400, "POST", "/v1/images", body)
        registry.setblocking(False)
        with pytest.raises(BlockingIOError):
            registry.accept()


@pytest.mark.parametrize("store", ["file", "helper"])
def test_a_missing_image_is_pulled_with_dockers_login_and_runs_its_own_command(
    daemon, folder, store
):
    image = Image([[file("a")]], config={"Entrypoint": ["echo", "own"], "Cmd": ["command"]})
    members, login = image.oci_members(), base64.b64encode(b"me:pass:word").decode()
    (manifest,) = json.loads(members["index.json"])["manifests"]

    def answer(request):
        if request.headers.get("Authorization") != f"Basic {login}":
            return 401, {"WWW-Authenticate": 'Basic realm="test"'}, b""
        digest = request.path.partition("/blobs/")[2] or manifest["digest"]
        return 200, {"Content-Type": manifest["mediaType"]}, members[blob_path({"digest": digest})]

    (helper := folder / "docker-credential-own").write_text(
        """#!/bin/sh\necho '{"Username": "me", "Secret": "pass:word"}'\n"""
    )
    helper.chmod(0o755)
    daemon.environment |= {"DOCKER_CONFIG": str(folder), "PATH": f"{folder}:{os.environ['PATH']}"}
    with serve(answer) as registry:
        run, config = ("run", "--image", f"{registry.host}/app"), folder / "config.json"
        config.write_text(json.dumps({"auths": {"other.example": {"auth": login}}}))
        assert b"sbx image ls" in daemon.sbx(*run, status=125).stderr
        assert not any("Authorization" in request.headers for request in registry.requests)
        config.write_text(f'{{"auths": "{login}')
        said = daemon.sbx(*run, status=125).stderr.decode()
        assert "config.json:1 is not JSON" in said and login not in said
        config.write_text(json.dumps({"auths": {registry.host: {"auth": f"{login}."}}}))
        assert b"in base64" in daemon.sbx(*run, status=125).stderr
        stores = {
            "file": {"auths": {f"http://{registry.host}/v2/": {"auth": login}}},
            "helper": {"credsStore": "absent", "credHelpers": {registry.host: "own"}},
        }
        config.write_text("\ufeff" + json.dumps(stores[store]))
        assert daemon.output(*run) == "own command"
    assert daemon.output(*run, "echo", "given") == "given"


def test_a_build_is_refused_before_its_context_is_read(daemon):
    def refusal(caller, query="", size=1024):
        with contextlib.closing(caller.connection()) as connection:
            headers = {"Authorization": f"Bearer {caller.key}", "Content-Length": str(size)}
            connection.request("POST", f"/v1/images/app/build?{query}", headers=headers)
            return json.load(connection.getresponse())["error"]["message"]

    tenant = daemon.new_account(quotas={"diskMib": 8192})
    assert "sbx image build builder" in refusal(daemon)
    for caller in (daemon, tenant):
        caller.call("PUT", "/v1/images/sandboxer%2Fbuilder", Image([[file("a")]]).oci(), 201)
    assert "at most 8 GiB" in refusal(daemon, size=9 << 30)
    assert "diskMib" in refusal(tenant) and "quota" in refusal(tenant)
    assert "NAME=VALUE" in refusal(daemon, "buildArg=A")
    assert "allow" in refusal(daemon, "allow=not%20a%20name")
    assert not os.listdir(daemon.home / "data/pool/volumes")


def test_a_commit_is_refused_where_no_copy_of_a_disk_is_kept(daemon):
    box = daemon.create(snapshots=False)
    assert "snapshots are off" in daemon.post(box, "commit", 409, name="a")["error"]["message"]
    assert "built in" in daemon.post(box, "commit", 409, name="base")["error"]["message"]
