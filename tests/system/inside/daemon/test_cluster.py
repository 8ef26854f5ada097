"""Three nodes with real guests, PostgreSQL and Garage. tests/rules/cluster has the finer rules."""

import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from clients.monitor import BUILD
from harness.cluster import create_on, is_put_off, states_of, wait_for
from harness.common import eventually
from harness.garage import SECRET
from harness.lab_cluster import BESIDE_SERVERS, SERVERS, lab_cluster
from harness.postgres import PASSWORD
from harness.sandbox import assert_marks, leave_marks
from harness.visitor import Visitor

pytestmark = pytest.mark.full
SMALL = {"memoryMib": 128, "diskMib": 128}
WRITER = [{"name": "data", "path": "/data"}]


@pytest.fixture(scope="module")
def lasting(state):
    with tempfile.TemporaryDirectory(dir=state) as folder, lab_cluster(Path(folder)) as cluster:
        (first := cluster.new_machine("a")).up()
        leave_marks(first, first.create(name="older", **SMALL))
        first.down()
        for node in (first, cluster.new_machine("b"), cluster.new_machine("c")):
            cluster.join(node)
        yield cluster


@pytest.fixture
def cluster(lasting):
    lasting.wait_until_ready()
    yield lasting
    for node in lasting:
        print(node.log())
    for each in node.sandboxes():
        if each["name"] != "older":
            node.delete(each["id"])


def upload_and_go_on(node, box):
    leave_marks(node, box)
    node.post(box, "stop")
    wait_for(node, box, inBucket=True)
    node.post(box, "resume")
    node.sh(box, "echo later >/mark; sync")


def test_a_machine_brings_its_sandboxes_and_shows_no_password(cluster):
    a, b, _ = cluster
    assert_marks(b, "older")
    shown = b"".join(path.read_bytes() for path in (a.home / "network.json", a.home / "daemon.log"))
    for pid in subprocess.check_output(["ip", "netns", "pids", a.namespace], text=True).split():
        shown += Path("/proc", pid, "cmdline").read_bytes()
    assert PASSWORD.encode() not in shown and SECRET.encode() not in shown
    assert (a.home / "database.url").stat().st_mode & 0o777 == 0o600
    b.delete("older")


def test_a_sandbox_reaches_neither_a_node_nor_the_database_nor_the_bucket(cluster):
    a, b, _ = cluster
    box = create_on(a, network="internet", **SMALL)
    places = [f"{BESIDE_SERVERS} 5433", f"{SERVERS} 5433", f"{SERVERS} 3900"]
    places += [f"{node.address} {port}" for node in (a, b) for port in (7900, 7902)]
    script = "".join(f"nc -w 3 {place} </dev/null && echo {place}; " for place in places)
    assert b.sh(box, script + "true") == places[0]


@pytest.mark.long
def test_draining_moves_a_server_with_its_memory_volume_and_url(cluster):
    a, b, c = cluster
    a.call("POST", "/v1/volumes", {"name": "data", "sizeMib": 128}, 201)
    box, data = create_on(a, volumes=WRITER, **SMALL), os.urandom(3 << 20)
    leave_marks(b, box)
    b.call("PUT", f"/v1/sandboxes/{box}/files/content?path=/data/page", data, 204)
    b.sh(box, "httpd -p 8000 -h /data")
    visitor = Visitor(b.call("PUT", f"/v1/sandboxes/{box}/ports/8000", {}), c.home / "ca.pem")
    visitor.address = c.address
    assert visitor.get("/page") == (200, data)
    b.sbx("node", "drain", "a")
    assert b.get(box)["node"] != "a" and box not in a.guests()
    assert visitor.get("/page") == (200, data)
    assert_marks(a, box)
    b.sbx("node", "undrain", "a")
    c.delete(box)
    with a.open("GET", "/v1/volumes/data/files/content?path=page") as answer:
        assert answer.read() == data
    eventually(lambda: not a.call("GET", "/v1/volumes/data")["usedBy"], "it is free")
    a.sbx("volume", "rm", "data")


@pytest.mark.long
def test_work_goes_on_from_the_last_upload_of_a_killed_node(cluster):
    a, b, c = cluster
    upload_and_go_on(a, box := create_on(a, **SMALL))
    a.kill()
    wait_for(b, box, state="lost")
    assert_marks(c, b.fork(box)[0])
    a.up()
    wait_for(b, box, state="running")
    assert c.sh(box, "cat /mark") == "later"


@pytest.mark.parametrize("fault", ["cut_off", pytest.param("frozen", marks=pytest.mark.long)])
def test_a_node_that_was_away_has_kept_the_only_copy(cluster, fault):
    a, b, c = cluster
    a.call("POST", "/v1/volumes", {"name": fault, "sizeMib": 128}, 201)
    volumes = [{"name": fault, "path": "/data"}]
    leave_marks(a, box := create_on(a, volumes=volumes, **SMALL))
    with getattr(a, fault)():
        wait_for(b, box, state="lost")
        assert fault == "frozen" or is_put_off(a)
        b.post(box, "resume", 409)
        c.call("POST", "/v1/sandboxes", {"volumes": volumes}, 409)
    cluster.wait_until_ready()
    assert_marks(c, box)
    assert [node.name for node in cluster if box in node.guests()] == ["a"]


def test_guests_and_streams_outlast_the_database(cluster):
    a, b, c = cluster
    box, server = create_on(a, **SMALL), cluster.database.server
    body = {"argv": ["sh", "-c", "until [ -e /end ]; do echo tick; sleep 1; done"]}
    with b.open("POST", f"/v1/sandboxes/{box}/exec", body, events=True) as stream:
        stream.readline()
        server.stop(signal.SIGINT)
        try:
            assert all(eventually(lambda n=node: is_put_off(n), "it refuses") for node in cluster)
            assert {json.loads(stream.readline())["type"] for _ in range(8)} == {"stdout"}
        finally:
            server.start()
        cluster.wait_until_ready()
        c.sh(box, "touch /end")
        assert json.loads(stream.readlines()[-1])["exitCode"] == 0


def test_a_snapshot_waits_for_a_bucket_that_is_down(cluster):
    a, b, _ = cluster
    leave_marks(a, box := create_on(a, **SMALL))
    cluster.garage.stop()
    try:
        a.post(box, "snapshots", 201, name="kept")
        eventually(lambda: "sandboxer_bucket_failing 1" in a.output("metrics"), "it has noticed")
        assert not b.call("GET", "/v1/snapshots/kept")["inBucket"]
    finally:
        cluster.garage.start()
    eventually(lambda: b.call("GET", "/v1/snapshots/kept")["inBucket"], "it is uploaded")
    assert_marks(a, create_on(b, **{"from": "kept"}))
    assert set(states_of(b).values()) == {"ready"}


@pytest.mark.long
def test_an_image_is_built_through_one_node_and_runs_on_the_others(cluster, folder):
    a, b, c = cluster
    a.sbx("image", "import", "sandboxer/builder", BUILD / "tests/builder.tar")
    (folder / "note").write_text("copied\n")
    (folder / "Dockerfile").write_text("FROM base\nCOPY note /\nRUN echo built >>/note")
    a.sbx("node", "drain", "b")
    assert b"RUN echo" in b.sbx("image", "build", "app", folder).stderr
    a.sbx("node", "undrain", "b")
    cluster.wait_until_ready()
    assert c.sh(create_on(b, image="app", **SMALL), "cat /note") == "copied\nbuilt"


@pytest.mark.long
def test_ssh_logs_in_through_another_node(cluster, folder, monkeypatch):
    a, _, _ = cluster
    a.sbx("image", "import", "with-ssh", BUILD / "tests/debian.tar")
    owner, other, _ = cluster.around(box := a.output("new", "--image", "with-ssh"))
    owner.sh(box, "echo far >/mark")
    monkeypatch.setitem(other.environment, "HOME", str(folder))
    (folder / "config").write_text(other.output("ssh", "--config", box))
    login = ["ssh", "-F", folder / "config", f"-oHostName={other.address}", box, "cat /mark"]
    assert subprocess.check_output(login, stdin=subprocess.DEVNULL, timeout=300) == b"far\n"
