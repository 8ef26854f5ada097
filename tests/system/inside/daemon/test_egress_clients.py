"""Real clients in a real guest use a bound secret, with no settings of their own."""

import base64
import io
import json
import os
import subprocess
import tarfile
import time
import zipfile

import pytest
from clients.monitor import BUILD
from harness.markers import files_with
from harness.outside import OTHER_PUBLIC, PRIVATE, PUBLIC
from harness.sandbox import Sandbox
from harness.sites import STREAMS, Sites

pytestmark = pytest.mark.long
VALUE, PASSWORD = f"sk-live-{os.urandom(20).hex()}", f"ghp_{os.urandom(18).hex()}"
BEARER, CURL = f"Bearer {VALUE}", 'curl -sS -H "Authorization: Bearer $KEY"'
HEADERS = "headers={'Authorization': 'Bearer ' + os.environ['KEY']}"
ALLOWED = ["api.test", "other.test", "moving.test", "streams.test", "streams.test:8443"]


def basic(login):
    return f"Basic {base64.b64encode(login.encode()).decode()}"


def publish_packages(folder):
    (folder / "simple/tiny").mkdir(parents=True)
    wheel = "tiny-1-py3-none-any.whl"
    (folder / "simple/tiny/index.html").write_text(f'<a href="../../{wheel}">{wheel}</a>')
    with zipfile.ZipFile(folder / wheel, "w") as archive:
        archive.writestr(
            "tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1"
        )
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr("tiny-1.dist-info/RECORD", "")
    package = {"name": "tiny", "version": "1.0.0"}
    with tarfile.open(folder / "tiny.tgz", "w:gz") as archive:
        entry, text = tarfile.TarInfo("package/package.json"), json.dumps(package).encode()
        entry.size = len(text)
        archive.addfile(entry, io.BytesIO(text))
    versions = {"1.0.0": package | {"dist": {"tarball": "https://api.test/files/tiny.tgz"}}}
    (folder / "tiny").write_text(json.dumps({"name": "tiny", "versions": versions}))
    (folder / "Packages").write_text("Package: tiny\nVersion: 1\nArchitecture: all\n")


@pytest.fixture(scope="module")
def lasting_sites(outside, state):
    with Sites(outside, state / "clients-sites") as sites:
        sites.start_streams()
        publish_packages(sites.folder / "files")
        git = ["git", "-c", "user.name=a", "-c", "user.email=a@a.test", "-C", sites.folder]
        subprocess.run([*git, "init", "-qb", "main", "repos/one.git"], check=True)
        commit = ["commit", "-q", "--allow-empty", "-m", "first"]
        subprocess.run([*git, "-C", "repos/one.git", *commit], check=True)
        yield sites


@pytest.fixture
def sites(lasting_sites):
    lasting_sites.forget()
    return lasting_sites


@pytest.fixture(scope="module")
def box(node, lasting_sites):
    node.down()
    node.up("--upstream-ca", lasting_sites.authority, "--template-cache", "0")
    node.sbx("image", "import", "clients", BUILD / "tests/clients.tar")
    node.sbx("env", "create", "app")
    node.sbx(
        "env", "set", "app", f"KEY={VALUE}", "--only-to=api.test,streams.test,streams.test:8443"
    )
    node.sbx("env", "repo", "app", "api.test", "me", input=PASSWORD.encode())
    with Sandbox(node, image="clients", environment="app", allow=ALLOWED) as sandbox:
        sandbox.since = time.time()
        sandbox.write("/streams.py", STREAMS.read_bytes())
        sandbox.write("/bin/go-fetch", (BUILD / "tests/go-fetch").read_bytes(), mode="755")
        yield sandbox
    node.sbx("image", "rm", "clients")
    node.sbx("env", "rm", "app")


def python(script):
    return f'python3 -c "import os; {script}"'


@pytest.mark.parametrize(
    ("command", "output"),
    [
        (f"{CURL} -6 -w %{{http_version}} https://api.test/", "hello2"),
        (f"sudo -u user {CURL} --http1.1 https://api.test/", "hello"),
        ("go-fetch https://api.test/", "HTTP/2.0 200"),
        (
            python(f"import requests; print(requests.get('https://api.test/', {HEADERS}).text)"),
            "hello",
        ),
        (
            python(
                "import httpx; client = httpx.Client(http2=True, timeout=300); "
                f"print(client.get('https://api.test/', {HEADERS}).http_version)"
            ),
            "HTTP/2",
        ),
        (
            python(
                "import ssl, urllib.request as u; "
                "assert ssl.create_default_context().verify_flags & ssl.VERIFY_X509_STRICT; "
                f"print(u.urlopen(u.Request('https://api.test/', {HEADERS})).status)"
            ),
            "200",
        ),
        (
            "node -e \"require('https').get('https://api.test/', {headers: {authorization: "
            "'Bearer ' + process.env.KEY}}, (answer) => answer.pipe(process.stdout))\"",
            "hello",
        ),
    ],
    ids=["curl", "curl with no variables", "go", "requests", "httpx", "strict python", "node"],
)
def test_a_client_trusts_the_proxy_and_the_server_gets_the_value(box, sites, command, output):
    assert box.sh(command) == output
    assert sites.keys() == [BEARER]


def test_pip_npm_and_apt_fetch_packages_with_it(box, sites):
    index = "https://me:$KEY@api.test/files"
    options = "-q --timeout 300 --disable-pip-version-check"
    box.sh(f"python3 -m pip download {options} -i {index}/simple tiny")
    assert set(sites.keys()) == {basic(f"me:{VALUE}")}
    options = (
        "--registry https://api.test/files/ --//api.test/:_authToken=$KEY --no-update-notifier"
    )
    assert "tiny-1.0.0.tgz" in box.sh(f"cd /tmp; node /opt/npm/bin/npm-cli.js pack tiny {options}")
    assert set(sites.keys()) == {BEARER}
    box.sh(f"""echo "deb [trusted=yes] {index} ./" >/etc/apt/sources.list
        apt-get update --error-on=any && apt-cache show tiny""")
    assert set(sites.keys()) == {basic(f"me:{VALUE}")}


def test_git_clones_a_repository_and_cannot_push_where_it_may_only_read(box, sites):
    reading = [
        "GET api.test/repos/one.git/info/refs",
        "POST api.test/repos/one.git/git-upload-pack",
    ]

    box.call("PATCH", "/network", {"allow": reading})
    try:
        assert PASSWORD not in box.sh("cat /run/sandboxer/git-credentials")
        clone = "git clone -q https://api.test/repos/one.git /one; git -C /one log --format=%s"
        assert box.sh(clone) == "first"
        assert set(sites.keys()) == {None, basic(f"me:{PASSWORD}")}
        assert "403" in box.sh("! git -C /one push origin main:other 2>&1")
        assert "allowed only for" in box.sh("! git ls-remote https://api.test/repos/two.git 2>&1")
    finally:
        box.call("PATCH", "/network", {"allow": ALLOWED})


@pytest.mark.parametrize("client", ["grpc", "websocket"])
def test_messages_stream_both_ways(box, sites, client):
    assert box.sh(f"python3 -P /streams.py {client}").split() == [box.sh("echo $KEY")] * 3
    assert sites.keys() == [VALUE]


def test_root_in_the_guest_cannot_get_at_the_value(box, sites):
    def curl(arguments):
        return box.sh(f"{CURL} {arguments} 2>&1; true")

    placeholder = box.sh("echo $KEY")
    assert "is for api.test" in curl("-HHost:other.test https://api.test/")
    assert "allow list" in curl(f"--resolve a.wild.test:443:{PUBLIC[0]} https://a.wild.test/")
    assert "names no host" in curl(f"https://{PUBLIC[0]}/")
    sites.names.zone["moving.test"] = PRIVATE[:1]
    assert "internal" in curl(f"--resolve moving.test:443:{OTHER_PUBLIC[0]} https://moving.test/")
    assert not sites.keys()
    curl("-k --location-trusted https://api.test/redirect?to=https://other.test/")
    curl("http://api.test/")
    assert sites.keys() == [BEARER, f"Bearer {placeholder}", f"Bearer {placeholder}"]
    for coding in ("", "gzip", "br"):
        answer = curl(f"-i --compressed https://api.test/echo?coding={coding} | tee -a /echoes")
        assert answer.count(placeholder) == 2
    assert curl("-N https://api.test/events | head -1").startswith(f"data: {placeholder}")


def test_the_values_are_nowhere_in_the_raw_bytes_of_its_memory_disk_copies_and_logs(box):
    daemon, placeholder = box.daemon, box.sh("echo $KEY")
    daemon.post(box.id, "snapshots", 201, name="after")
    (fork,) = daemon.fork(box.id)
    daemon.post(fork, "stop")
    found = files_with(daemon.home, [VALUE, PASSWORD, placeholder], since=box.since)
    daemon.delete(fork)
    assert any("memory" in path for path in found), "the search sees what the guest does hold"
    assert set().union(*found.values()) == {placeholder}
