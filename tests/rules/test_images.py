"""Which imports and pulls are refused. What an import makes is tested in tests/image."""

import gzip
import os
import socket

import pytest
from archives import Image, file, flip_byte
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
