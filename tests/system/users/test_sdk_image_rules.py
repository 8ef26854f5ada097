"""How the SDKs build, pull and export images, against a stand-in for the daemon."""

import asyncio
import base64
import json
import os
import shutil
import threading
import time

import pytest
from harness.stand_in import StandIn, events, hold
from sdk_players import FLAVORS, SCRIPT, Failure, Player, files_in, make_tree, receiving, refusing

BUILD, BUILDER = "POST /v1/images/app/build", "GET /v1/images/sandboxer%2Fbuilder"
CREATE, RUN, PULL = "POST /v1/sandboxes", "POST /v1/run", "POST /v1/images"
LOG = {"type": "log", "text": "STEP 1\n"}
IMPORTED = {"type": "imported", "image": {"name": "app"}}
CREATED = events({"type": "created", "sandbox": {"id": "b"}})
MISSING = refusing(400, "invalid_request", '"image" names none that is here')


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    with StandIn() as server:
        server.answers = {"GET /v1/sandboxes/b": {"id": "b"}, BUILDER: {}, PULL: events(IMPORTED)}
        server.answers[BUILD] = receiving(events(LOG, IMPORTED))
        yield server


@pytest.fixture(params=FLAVORS)
def sdk(request, server, run_node):
    return Player(request.param, server.url, run_node)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a script on a PATH that has nothing else but Node."""
    (folder := tmp_path / "bin").mkdir()
    (folder / "node").symlink_to(shutil.which("node"))
    monkeypatch.setenv("PATH", str(folder))

    def write(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return write


def test_what_a_build_sends(sdk, server, tmp_path):
    rules = "# kept\n/out/\n**.pyc\n docs \n!docs/*/keep\n./a/../*.log\nv[^0-9]\n\\*\n"
    kept = ["# kept", "src/out", "src/x.log", "docs/a/keep", "v1", "é", "d" * 99 + "/" + "n" * 99]
    left_out = ["out/a", "x.pyc", "src/y.pyc", "docs/a/b", "x.log", "vx", "*"]
    context = make_tree(tmp_path / "context", [*kept, *left_out, ".sandboxer-build/secrets/x"])
    windows = {"Dockerfile": "FROM base\nRUN true\n", ".dockerignore": "Dockerfile\n.d*\n" + rules}
    for name, text in windows.items():
        (context / name).write_text(text, "utf-8-sig", newline="\r\n")

    options = {"target": "t", "no_cache": True, "start": "s", "ready": "r", "allow": ["a", "b"]}
    options |= {"build_args": {"a_b": "1=2", "C": ""}, "secrets": {"npm": "to\r\nken"}}
    assert sdk("client.images.build", "app", context, hear=["on_log"], **options)["name"] == "app"
    assert sdk.heard == ["STEP 1\n"]
    (request,) = server.got(BUILD)
    assert request.query == {
        **{"target": ["t"], "noCache": ["true"], "start": ["s"], "ready": ["r"]},
        **{"allow": ["a", "b"], "buildArg": ["a_b=1=2", "C="]},
    }
    assert files_in(request) == dict.fromkeys(kept, b"") | {
        ".sandboxer-build/Dockerfile": windows["Dockerfile"].encode(),
        ".sandboxer-build/dockerignore": windows[".dockerignore"].encode(),
        ".sandboxer-build/secrets/npm": b"to\r\nken",
    }


def test_a_dockerfile_elsewhere_and_mistakes(sdk, server, tmp_path):
    context = make_tree(tmp_path / "context", {"a": b"", "b": b"", ".dockerignore": b"a"})
    make_tree(tmp_path, {"steps": b"FROM base", "steps.dockerignore": b"b", "wide": b"\xff\xfeF\0"})
    steps = tmp_path / "steps"
    for complaint, options in {
        "has no Dockerfile": {},
        "not text in UTF-8": {"dockerfile": tmp_path / "wide"},
        "no id for a secret": {"dockerfile": steps, "secrets": {"../Dockerfile": ""}},
    }.items():
        with pytest.raises(Failure, match=complaint):
            sdk("client.images.build", "app", context, **options)
    sdk("client.images.build", "app", context, dockerfile=steps)
    (request,) = server.got(BUILD)
    assert not request.query and files_in(request).keys() & {"a", "b"} == {"a"}


def test_cancelling_a_build_closes_its_connection(sdk, server, tmp_path):
    context, has_left = make_tree(tmp_path / "context", ["Dockerfile"]), threading.Event()
    server.answers[BUILD] = receiving(events(LOG, then=lambda e: (hold(e), has_left.set())))
    server.answers["GET /v1/status"] = lambda e: e.answer({} if has_left.wait(5) else 500)

    def cancel(text):
        if sdk.flavor == "blocking":
            raise asyncio.CancelledError
        asyncio.current_task().cancel()

    async def python(client, box):
        with pytest.raises(asyncio.CancelledError):
            await client.images.build("app", context, on_log=cancel)
        assert has_left.wait(5)

    sdk.play("cancelledBuild", python)


def test_the_time_limits_of_fetch_do_not_hold(server, run_node):
    def slowly(exchange):
        exchange.begin(200, "application/x-ndjson")
        time.sleep(1.6)  # those timers tick twice a second
        exchange.wfile.write(f"{json.dumps(IMPORTED)}\n".encode())

    server.answers["POST /v1/sandboxes/b/commit"] = slowly
    run_node(SCRIPT, "silence", server.url)


def test_a_pull_has_dockers_login(sdk, server, tmp_path, install):
    install("docker-credential-h", """read s; echo '{"Username": "'$s'", "Secret": "s"}'""")
    auths = {"https://r.test:5000/v2/": {"auth": base64.b64encode(b"u:p:q").decode()}}
    config = {"auths": auths, "credHelpers": {"docker.io": "h"}, "credsStore": "absent"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    for reference in ("R.test:5000/a", "r.test:5000", "r.test/a"):
        sdk("client.images.pull", reference)
    logins = [(e.json().get("username"), e.json().get("password")) for e in server.got(PULL)]
    assert logins == [("u", "p:q"), ("https://index.docker.io/v1/", "s"), (None, None)]

    (tmp_path / "config.json").write_text('{"auths": hunter2')
    with pytest.raises(Failure, match="is not JSON") as failure:
        sdk("client.images.pull", "a")
    assert "hunter2" not in str(failure.value)


def test_a_missing_image_is_pulled(sdk, server):
    server.answers[CREATE] = [MISSING, CREATED, MISSING]
    sdk("Sandbox.create", image="a:1", volumes=["v:/a:ro", "w:/b"], idle_ms=5, hear=["on_progress"])
    assert server.changes() == [CREATE, PULL, CREATE] and "pulling" in sdk.heard[0]
    assert server.got(PULL)[0].json() == {"reference": "a:1", "name": "a:1"}
    assert server.got(CREATE)[1].json() == {
        "image": "a:1",
        "idleMs": 5,
        "volumes": [
            {"name": "v", "path": "/a", "readOnly": True},
            {"name": "w", "path": "/b", "readOnly": False},
        ],
    }

    server.answers[PULL] = 403
    with pytest.raises(Failure, match="InvalidRequestError.*names none"):
        sdk("Sandbox.create", image="a:1", pull=False)
    with pytest.raises(Failure, match="ImageMissingError.*a:1.*refused with 403"):
        sdk("Sandbox.create", image="a:1")


def test_running_an_entrypoint(sdk, server):
    started = {"type": "started", "sandboxId": "s", "commandId": "c"}
    killed = {"type": "exit", "exitCode": 137, "outOfMemory": True, "memoryLimitMib": 200}
    server.answers[RUN] = [MISSING, events(started, killed), events(started)]
    result = sdk("Sandbox.run_once", image="a", cwd="/w", volumes={"/d": "v"})
    assert (result["out_of_memory"], result["memory_limit_mib"]) == (True, 200)
    assert server.changes() == [RUN, PULL, RUN]
    request = server.got(RUN)[1].json()
    assert "argv" not in request and request["cwd"] == "/w"
    assert request["sandbox"] == {"image": "a", "volumes": [{"name": "v", "path": "/d"}]}
    with pytest.raises(Failure, match="ConnectionFailedError"):
        sdk("Sandbox.run_once")


def test_sbx_builds_stock_images_for_the_same_daemon(sdk, server, tmp_path, install):
    server.answers |= {CREATE: [MISSING, MISSING, CREATED], BUILDER: 404}
    with pytest.raises(Failure, match="ImageMissingError.*PATH.*'sbx image build debian'"):
        sdk("Sandbox.create", image="debian")

    install("sbx", 'echo "$* $SANDBOXER_URL $SANDBOXER_TOKEN" >&2; [ "$3" = debian ]')
    sdk("Sandbox.create", image="debian", hear=["on_progress"])
    assert sdk.heard[-1] == f"image build debian {server.url} t"
    with pytest.raises(Failure, match="'sbx image build builder' failed: image build builder"):
        sdk("client.images.build", "app", make_tree(tmp_path / "context", ["Containerfile"]))
    assert server.changes() == [CREATE] * 3


def test_an_export_is_whole_or_absent(sdk, server, tmp_path):
    def promising(length):
        head = b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % length
        return lambda exchange: exchange.wfile.write(head + b"layers")

    server.answers["GET /v1/images/app/archive"] = [promising(100), promising(6)]
    target = make_tree(tmp_path / "out", {"app.tar": b"old"}) / "app.tar"
    with pytest.raises(Failure, match="ConnectionFailedError"):
        sdk("client.images.export", "app", target)
    assert os.listdir(target.parent) == ["app.tar"] and target.read_bytes() == b"old"
    sdk("client.images.export", "app", target)
    assert target.read_bytes() == b"layers"
