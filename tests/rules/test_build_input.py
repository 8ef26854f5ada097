"""What sbx sends for a build, and which images the builder's script finds in a Dockerfile."""

import io
import json
import re
import subprocess
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from clients.monitor import BUILD
from harness.daemon import Daemon

FILES = "a.py a.pyc .env src/a.py src/a.pyc docs/a.md docs/keep.md node_modules/a/b".split()


class Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def do_POST(self):
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        with tarfile.open(fileobj=io.BytesIO(body)) as archive:
            self.server.files = {
                m.name: archive.extractfile(m).read() for m in archive if m.isfile()
            }
        self.server.target = self.path
        self.do_GET()
        self.wfile.write(json.dumps({"type": "imported", "image": {"name": "a"}}).encode() + b"\n")


@pytest.fixture
def build(folder):
    """Runs sbx with a context, and gives the server that has heard it, or the complaint."""
    for name in [*FILES, "Dockerfile"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("FROM base\n")
    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        client = Daemon(folder)
        client.environment |= {"SANDBOXER_URL": f"http://127.0.0.1:{server.server_port}"}
        client.environment |= {"SANDBOXER_TOKEN": "key", "TOKEN": "hush"}

        def run(*flags, status=0):
            result = client.sbx("image", "build", "a", folder, *flags, status=status)
            return result.stderr.decode() if status else server

        yield run
        server.shutdown()


@pytest.mark.parametrize(
    ("lines", "left_out"),
    [
        ("*.pyc", "a.pyc"),
        ("**/*.pyc", "a.pyc src/a.pyc"),
        ("**.pyc", "a.pyc src/a.pyc"),
        ("\ufeff.env \r\n# a.py\r\n\r\n/node_modules/\r\n", ".env node_modules/a/b"),
        ("# old Mac\r.env\r*.pyc\r", ".env a.pyc"),
        ("docs\n!docs/keep.md", "docs/a.md"),
        ("docs\n! **/keep.md\n./src/../a.py", "docs/a.md a.py"),
        ("!a.py\n*\n!src/*.py\n!.dockerignore\n!Dockerfile", " ".join({*FILES} - {"src/a.py"})),
    ],
)
def test_what_dockerignore_names_is_not_sent(build, folder, lines, left_out):
    (folder / ".dockerignore").write_text(lines, newline="")
    assert {*FILES} - build().files.keys() == {*left_out.split()}


def test_the_dockerfile_and_secrets_travel_beside_the_context(build, folder):
    (folder / "src/other").write_bytes(b"\xef\xbb\xbfFROM a\r\nRUN <<END\r\n")
    (folder / "src/other.dockerignore").write_text("a.py")
    secrets = "--secret", "id=TOKEN", "--secret", f"id=file,src={folder}/.env"
    heard = build("-f", folder / "src/other", *secrets, "--build-arg", "A=b c", "--no-network")
    assert {k.partition("/")[2]: v for k, v in heard.files.items() if "-build/" in k} == {
        "Dockerfile": b"FROM a\nRUN <<END\n",
        "dockerignore": b"a.py",
        "secrets/TOKEN": b"hush",
        "secrets/file": b"FROM base\n",
    }
    assert heard.target.endswith("?network=none&buildArg=A%3Db%20c") and "a.py" not in heard.files


def test_mistakes_are_explained(build, folder):
    assert "not set here" in build("--secret", "id=a,env=UNSET", status=1)
    assert "give an id" in build("--secret", "id=../a,env=TOKEN", status=1)
    (folder / "Dockerfile").write_text("FROM base", encoding="utf-16")
    assert "UTF-8" in build(status=1)
    (folder / "Dockerfile").unlink()
    assert "with -f" in build(status=1)


def test_the_images_of_a_dockerfile_are_found_and_its_stages_are_not(folder):
    (folder / "Dockerfile").write_text(
        """\ufeffARG VERSION=1 NAME="app"\r
        ARG WHOLE=${NAME}-full
        # FROM comment
        from --platform=linux/amd64 base AS Base
        FROM $NAME:${VERSION} as second
        FROM ${UNSET:-fall-back}
        FROM \\
            ${WHOLE}
        FROM base
        COPY --chown=1 --from=tools:2 /a /b
        RUN --mount=type=bind,from=second,target=/a --mount=from=data,target=/b echo --from=no
        """
    )
    script = (BUILD.parent / "api/core/images/builder.sh").read_text()
    function = re.search(r"^list_images\(\) \{.*?^\}", script, re.M | re.S)[0]
    command = ["bash", "-c", f"dockerfile=Dockerfile; {function}; list_images VERSION=2"]
    found = subprocess.check_output(command, cwd=folder, text=True).split()[1::2]
    assert found == ["base", "app:2", "fall-back", "app-full", "tools:2", "data"]
