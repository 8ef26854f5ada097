"""Stock SSH clients and ufw, with the debian image."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from archives import Image
from clients.monitor import BUILD
from harness.common import eventually
from harness.outside import PUBLIC
from harness.sandbox import Prober, Sandbox
from harness.visitor import Visitor

pytestmark = pytest.mark.long
PATH = "/opt/app/bin:/usr/local/sbin:/usr/sbin:/usr/bin"
VARIABLES = {"PLAIN": "a b", "ODD": "'\"\\$x"}


@pytest.fixture(scope="module")
def box(node, state):
    node.sbx("image", "import", "with-ssh", BUILD / "tests/debian.tar", "-e", f"PATH={PATH}")
    with (
        pytest.MonkeyPatch.context() as patch,
        Prober(node, image="with-ssh", env=VARIABLES) as sandbox,
    ):
        patch.setitem(node.environment, "HOME", str(state))  # which has no key
        sandbox.write("/bin/busybox", Path("/bin/busybox").read_bytes(), mode="755")
        sandbox.sh("for tool in nc netstat httpd; do ln -s busybox /bin/$tool; done")
        yield sandbox
    node.sbx("image", "rm", "with-ssh")


@pytest.fixture(scope="module")
def config(box, state):
    (state / "ssh_config").write_text(box.daemon.output("ssh", "--config", box.id))
    return str(state / "ssh_config")


def run(*argv, status=0, input=b""):
    result = subprocess.run(argv, input=input, capture_output=True, timeout=300)
    assert result.returncode == status, result
    return result


def test_sbx_ssh_installs_a_key_and_logs_in_under_any_policy(box):
    box.set_network(allow=[])
    said = box.daemon.output("ssh", "--user", "user", box.id, "--", "id -un; exit 3", status=3)
    assert said == "user"
    assert not box.network()["blockedQueries"]
    box.set_network(network="internet")
    body = {"publicKey": 'command="sh" ssh-ed25519 AAAA'}
    assert "publicKey" in box.error(400, "POST", "/ssh-keys", body)["message"]


def test_a_session_has_the_images_variables_and_the_sandboxs(box):
    said = box.daemon.output("ssh", box.id, "--", 'printf "%s\\n" $PATH "$PLAIN" "$ODD" $LANG')
    assert said.splitlines() == [PATH, *VARIABLES.values(), "C.UTF-8"]


def test_a_session_has_the_images_user_and_folder(node):
    layers = [(BUILD / "tests/debian.tar").read_bytes()]
    archive = Image(layers, compress=bytes, config={"User": "user", "WorkingDir": "/app"}).oci()
    node.sbx("image", "import", "ssh-app", "-", input=archive)
    with Sandbox(node, image="ssh-app") as app:
        assert node.output("ssh", app.id, "--", "touch x && echo $USER $PWD") == "user /app"
    node.sbx("image", "rm", "ssh-app")


def test_scp_sftp_and_rsync_carry_a_file(box, config, folder):
    (folder / "sent").write_bytes(data := os.urandom(300_000))
    run("scp", "-F", config, folder / "sent", f"{box.id}:/tmp/a")
    run("sftp", "-F", config, "-b", "-", box.id, input=b"rename /tmp/a /tmp/b\n")
    run("rsync", "-e", f"ssh -F {config}", f"{box.id}:/tmp/b", folder / "back")
    assert (folder / "back").read_bytes() == data


def test_a_revoked_keys_login_ends_and_cannot_be_repeated(box, folder):
    holder = box.daemon.new_key()
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key")
    options = ("--user", "user", "-i", folder / "key", box.id)
    (folder / "config").write_text(holder.output("ssh", "--config", *options))
    login = ["ssh", "-F", folder / "config", "-oBatchMode=yes", box.id]
    with subprocess.Popen([*login, "echo in; sleep 999"], stdout=subprocess.PIPE) as session:
        assert session.stdout.readline() == b"in\n"
        box.daemon.sbx("key", "revoke", holder.key_id)
        assert session.wait(300) == 255
    eventually(lambda: b"denied" in run(*login, "true", status=255).stderr, "the key is gone")


def test_only_keys_are_offered(box, config):
    box.sh("echo user:secret | chpasswd")
    refusal = run("ssh", "-F", config, "-oPubkeyAuthentication=no", f"user@{box.id}", status=255)
    assert b"Permission denied (publickey)" in refusal.stderr


def test_a_fork_has_another_host_key(box, config):
    with Prober(box.daemon, copy_of=box) as fork:
        own, original = fork.call("GET", ""), box.call("GET", "")
        assert own["sshHostKey"] != original["sshHostKey"]
        assert box.daemon.output("ssh", fork.id, "echo in") == "in"
        port = own["sshEndpoint"].split(":")[1]
        refusal = run("ssh", "-F", config, "-p", port, box.id, "true", status=255)
        assert b"Host key verification failed" in refusal.stderr


def test_ssh_draws_on_the_same_budget_as_the_rest(box, config):
    """Only a lower bound on the time, which a slow machine cannot break."""
    size, mbit = 768 << 10, 1
    box.sh(f"mkdir /www; head -c {size} /dev/zero >/www/large; httpd -p 8080 -h /www")
    site = Visitor(box.call("PUT", "/ports/8080", {}), box.daemon.home / "ca.pem")
    box.set_network(bandwidthMbit=mbit)
    with ThreadPoolExecutor() as pool:
        began = time.monotonic()
        hosted = pool.submit(site.get, "/large")
        echoed = pool.submit(box.sh, f"nc {PUBLIC[0]} 7 </www/large | tail -n+2 | wc -c")
        assert len(run("ssh", "-F", config, box.id, "cat /www/large").stdout) == size
        assert len(hosted.result()[1]) == int(echoed.result()) == size
        assert time.monotonic() - began > 0.9 * 3 * size * 8 / (mbit * 1e6)
    box.set_network(bandwidthMbit=1000)


def test_ipv6_is_closed_except_for_ssh_until_ufw_opens_a_port(box, outside):
    address = box.addresses()[1]

    def first_bytes(port, timeout=120):
        try:
            with outside.connect(address, port, timeout=timeout) as connection:
                return connection.recv(4)
        except (ConnectionRefusedError, TimeoutError):
            return None

    box.listen(7001)
    box.listen(7002)
    assert box.tcp(["::1"], 7001) == box.tcp(["::1"], 7002) == ["here"]
    assert (first_bytes(22), first_bytes(7001, timeout=2)) == (b"SSH-", None)
    assert "7001" in box.sh("ufw allow 7001 >/dev/null && ufw status")
    assert [first_bytes(22), first_bytes(7001)] == [b"SSH-", b"here"]
    assert first_bytes(7002, timeout=2) is None
    assert box.tcp(PUBLIC[1:]) == [address]
