"""Debian's Docker, in the stock image "docker"."""

import pytest
from clients.monitor import BUILD
from harness.outside import PUBLIC
from harness.registry import outside_registry
from harness.sandbox import Sandbox
from harness.visitor import Visitor

pytestmark = pytest.mark.long
COMPOSE = b"""services:
  web: {image: site}
  client:
    image: site
    depends_on: [web]
    command: sh -c 'for _ in 1 2 3 4 5; do wget -qO- web/page && exit; busybox sleep 2; done'
"""


def test_docker_pulls_builds_publishes_ports_and_composes(node, outside, tmp_path):
    node.sbx("image", "import", "docker", BUILD / "tests/docker.tar")
    with (
        outside_registry(outside, tmp_path) as (image, certificate),
        Sandbox(node, image="docker", memoryMib=1024) as box,
    ):

        def sh(script):
            return node.output("exec", "--user", "user", box.id, "--", "sh", "-ec", script)

        box.write(f"/etc/docker/certs.d/{image.partition('/')[0]}/ca.crt", certificate.read_bytes())
        box.write("/app/compose.yml", COMPOSE)
        box.write("/app/Dockerfile", f"FROM {image}\nRUN echo built >/page\nCMD httpd -f".encode())
        box.start("exec dockerd")
        sh("for _ in $(seq 200); do docker version && exit; sleep 1; done; exit 1")
        sh("docker build -t site /app; docker run -d -p 8080:80 site")
        assert sh("curl -s --retry 9 --retry-all-errors localhost:8080/page") == "built"
        site = Visitor(box.call("PUT", "/ports/8080", {}), node.home / "ca.pem")
        assert site.get("/page")[1] == b"built\n"
        assert sh(f"docker run --rm --memory 64m site busybox nc -w 3 {PUBLIC[0]} 7")
        assert sh("cd /app; docker compose run --rm client") == "built"
    node.sbx("image", "rm", "docker")
