"""Dockerfiles, built by the real builder."""

import os
import signal
import subprocess

import pytest
from clients.monitor import BUILD
from harness.common import eventually
from harness.markers import new_marker
from harness.outside import PUBLIC
from harness.registry import outside_registry
from harness.sandbox import Sandbox

SMALL = {"memoryMib": 192, "diskMib": 256}
DOCKERFILE = """FROM base AS first
ARG WHO=nobody
RUN --mount=type=secret,id=token <<END
echo $WHO $(wc -c </run/secrets/token) {word} $(cat /proc/sys/kernel/random/uuid) >/made
END
FROM base
COPY --from=first /made /
COPY . /app
CMD {command}
"""


@pytest.fixture(scope="module")
def builder(node):
    node.sbx("image", "import", "sandboxer/builder", BUILD / "tests/builder.tar")
    yield node
    node.delete_all()
    node.sbx("prune", "--build-cache")
    for image in node.call("GET", "/v1/images")["images"]:
        node.sbx("image", "rm", image["name"])


def build(daemon, folder, dockerfile, *flags, status=0):
    (folder / "Dockerfile").write_text(dockerfile)
    return daemon.sbx("image", "build", "app", folder, *flags, status=status).stderr.decode()


def run_app(daemon):
    return daemon.output("run", "--image", "app", "--memory", "192M", "--disk", "256M").split()


def assert_only_the_cache_is_left(daemon, images):
    def count(kind):
        return len(os.listdir(daemon.home / "data/pool" / kind))

    eventually(lambda: (count("images"), count("volumes")) == (images, 1), "its files are gone")
    assert not daemon.sandboxes()


@pytest.mark.long
def test_stages_are_built_and_a_change_to_the_last_step_reruns_only_that(builder, folder):
    (folder / ".dockerignore").write_text("*\n!kept")
    (folder / "kept").touch()
    (folder / "token").write_text(secret := new_marker("secret"))
    flags = "--build-arg", "WHO=you", "--secret", f"id=token,src={folder}/token"
    log = build(builder, folder, DOCKERFILE.format(word="one", command="cat /made"), *flags)
    assert "STEP 3/3: RUN" in log
    made = run_app(builder)
    assert made[:3] == ["you", str(len(secret)), "one"]

    # With room for the builder, and for no second cache.
    room = builder.call("GET", "/v1/storage")["usedMib"] + 8192
    builder.sbx("account", "set", "operator", "--max-disk", str(room))
    build(builder, folder, DOCKERFILE.format(word="one", command="cat /made; ls /app"), *flags)
    builder.sbx("account", "set", "operator", "--max-disk", "0")
    assert run_app(builder) == [*made, "kept"]
    assert_only_the_cache_is_left(builder, images=2)
    disks = [builder.home / "data/pool" / kind for kind in ("images", "volumes")]
    assert subprocess.run(["grep", "-rqF", secret, *disks]).returncode == 1


@pytest.mark.long
def test_a_changed_heredoc_runs_again_and_a_target_ends_the_build(builder, folder):
    for word in ("two", "three"):
        dockerfile = f"FROM base AS first\nRUN <<END\necho {word} >/made\nEND\nCMD cat /made\n"
        build(builder, folder, dockerfile + "FROM base\nRUN false", "--target", "first")
        assert run_app(builder) == [word]


@pytest.mark.long
def test_a_failure_names_its_step_and_ctrl_c_cancels_and_neither_leaves_anything(builder, folder):
    before = builder.call("GET", "/v1/images")["images"]
    greeted = f"FROM base\nRUN nc -w 3 {PUBLIC[0]} 7 </dev/null"
    said = build(builder, folder, greeted, "--no-network", status=1).splitlines()[-1]
    assert 'STEP "RUN nc' in said and "exit status 1" in said
    assert "FORM" in build(builder, folder, "FROM base\nFORM x", status=1).splitlines()[-1]
    filling = "FROM base\nRUN fallocate -l 20G /large"
    assert "more room" in build(builder, folder, filling, status=1)

    (folder / "Dockerfile").write_text(greeted + " && echo reached && sleep 999")
    with builder.popen("image", "build", "app", folder, stderr=subprocess.PIPE) as building:
        assert b"reached\n" in iter(building.stderr.readline, b"")
        building.send_signal(signal.SIGINT)
    eventually(lambda: not builder.sandboxes(), "the builder is gone")
    assert builder.call("GET", "/v1/images")["images"] == before
    assert_only_the_cache_is_left(builder, len(before))


@pytest.mark.long
def test_the_builder_pulls_from_a_registry(builder, outside, folder, tmp_path):
    with outside_registry(outside, tmp_path) as (image, certificate):
        with Sandbox(builder, image="sandboxer/builder") as box:
            trusted = f"/etc/containers/certs.d/{image.partition('/')[0]}/ca.crt"
            box.write(trusted, certificate.read_bytes())
            builder.sbx("image", "commit", box.id, "sandboxer/builder")
        build(builder, folder, f'FROM {image}\nRUN echo pulled >/made\nCMD ["cat", "/made"]')
    assert run_app(builder) == ["pulled"]
