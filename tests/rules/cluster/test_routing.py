"""Any node takes any request."""

import contextlib
import http.client
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from clients.monitor import TIMEOUT
from harness.cluster import ANY_CPU, create_on, nodes_of, status_of
from harness.common import MIB, eventually
from harness.e2b import E2bBox
from harness.mcp_client import connected
from harness.sandbox import Sandbox, output_of
from harness.visitor import Visitor
from servers import serve
from test_webhooks import Receiver, hook

pytestmark = pytest.mark.alone


def test_commands_files_and_streams_go_through_another_node(cluster):
    a, b, c = cluster
    box = create_on(a, name="far")
    route, data = f"/v1/sandboxes/{box}", os.urandom(3 * MIB)
    assert (
        b.get("far") | {"sshEndpoint": 0} == a.get(box) | {"sshEndpoint": 0}
        and b.get(box)["node"] == "a"
    )
    assert [each["id"] for each in c.sandboxes()] == [box]
    assert b.sh("far", "echo hello") == "hello" and not b.host.guests()
    events = c.call("POST", f"{route}/exec", {"argv": ["seq", "100000"]}, events=True)
    assert output_of(events).split()[-1] == b"100000" and events[-1]["type"] == "exit"
    b.call("PUT", f"{route}/files/content?path=/%FF", b"", 204)
    assert "/\udcff" in a.monitor(box).guest.files
    b.call("PUT", f"{route}/files/content?path=/f", data, 204)
    with c.open("GET", f"{route}/files/content?path=/f") as answer:
        assert answer.read() == data
    missing = f"{route}/files/content?path=/none"
    assert b.call("GET", missing, status=404) == a.call("GET", missing, status=404)
    assert b.output("exec", "far", "echo", "by sbx") == "by sbx"
    actions = [each["action"] for each in a.call("GET", "/v1/audit")["records"]]
    assert actions.count("POST /v1/sandboxes/{}/exec") == 3
    c.delete(box)
    eventually(lambda: box not in a.host.guests(), "its guest has ended")


def test_hosted_ports_forwards_and_ssh_are_served_by_every_node(cluster):
    a, b, _ = cluster
    box = create_on(a)
    with serve(lambda _: (200, {}, b"page")) as server:
        port = server.host.rpartition(":")[2]
        hosted = b.call("PUT", f"/v1/sandboxes/{box}/ports/{port}", {})
        for node in cluster:
            url = hosted["url"].rpartition(":")[0] + f":{node.supervisor.ports[1]}/"
            visitor = Visitor(hosted | {"url": url}, a.home / "ca.pem")
            assert visitor.get() == (200, b"page") and visitor.get(headers={})[0] == 401
        with b.popen("forward", box, f"0:{port}") as process:
            place = process.stdout.readline().decode().split(":")
            with socket.create_connection((place[0], int(place[1])), TIMEOUT) as client:
                client.sendall(b"GET / HTTP/1.0\r\n\r\n")
                client.shutdown(socket.SHUT_WR)
                assert client.makefile("rb").read().endswith(b"page")
            process.kill()
    a.post(box, "pause")
    port = int(b.get(box)["sshEndpoint"].rpartition(":")[2])
    with socket.create_connection((b.address, port), TIMEOUT) as client:
        assert b"is not running" in client.makefile("rb").read()


@pytest.mark.full
def test_the_fronts_for_e2b_and_mcp_work_on_every_node(cluster):
    box = E2bBox(next(iter(cluster)))
    for node in cluster:
        box.daemon = node
        assert box.start("exit 3")[-2]["event"]["end"]["exitCode"] == 3
        assert box.api("GET")["state"] == "running"
    made = None
    for node in cluster.using(box.daemon.new_key().key):
        with connected(node) as session:
            made = made or session.call("create_sandbox")["id"]
            assert session.call("run_command", sandbox=made, command="echo a")["stdout"] == "a\n"


@pytest.mark.full
def test_sandboxes_are_spread_and_a_refusal_leads_to_another_node(cluster):
    a, b, c = cluster
    limit = nodes_of(a)[0]["memoryLimitMib"]
    boxes = [a.create(memoryMib=limit * 2 // 3) for _ in range(3)]
    assert {a.get(box)["node"] for box in boxes} == {"a", "b", "c"}
    assert "memory" in a.error(503, "POST", "/v1/sandboxes", {"memoryMib": limit * 2 // 3})
    for box in boxes:
        a.delete(box)
    create_on(a, memoryMib=limit)
    cluster.kill(b)  # which the others have not noticed yet
    assert {a.get(a.create())["node"] for _ in range(4)} == {"c"}
    assert a.output("run", "echo", "placed") == "placed"


@pytest.mark.full
def test_a_fork_stays_with_its_parent_while_there_is_room(cluster):
    a, b, _ = cluster
    parent = create_on(a, memoryMib=nodes_of(a)[0]["memoryLimitMib"] * 2 // 5)
    a.sh(parent, "echo kept >/run/mark")
    near, far = (b.fork(parent)[0] for _ in range(2))
    assert b.get(near)["node"] == "a" != b.get(far)["node"] and b.get(far)["parentId"] == parent
    assert b.sh(far, "cat /run/mark") == "kept"
    eventually(lambda: not cluster.bucket.chunks(), "what it went by is collected")
    route = f"/v1/sandboxes/{parent}/fork"
    first = b.call("POST", route, {}, 201, once="k")["sandboxes"][0]["id"]
    a.delete(parent)
    assert a.call("POST", route, {}, 201, once="k")["sandboxes"][0]["id"] == first


def test_quotas_and_names_hold_across_nodes(cluster):
    tenant = next(iter(cluster)).new_account(quotas={"sandboxes": 5})
    nodes = cluster.using(tenant.key) * 6

    def create(body):
        with ThreadPoolExecutor(len(nodes)) as threads:
            return list(threads.map(lambda n: status_of(n, "POST", "/v1/sandboxes", body), nodes))

    assert sorted(create({"name": "one"})) == [201] + [409] * 17
    assert sorted(create({})) == [201] * 4 + [403] * 14


@pytest.mark.full
def test_a_repeated_request_makes_one_sandbox_whichever_node_gets_it(cluster):
    nodes = cluster.using(next(iter(cluster)).key)
    made = {node.call("POST", "/v1/sandboxes", {}, 201, once="k")["id"] for node in nodes * 2}
    assert len(made) == 1


def test_a_revoked_key_is_refused_at_once_and_its_streams_end(cluster):
    a, b, c = cluster
    holder = a.new_key()
    box = Sandbox(holder, pinCpus=ANY_CPU)
    body = {"argv": ["sleep", "9"]}
    with b.using(holder.key).open("POST", box.url("/exec"), body, events=True) as stream:
        assert b"started" in stream.readline()
        c.call("DELETE", f"/v1/keys/{holder.key_id}")
        assert {status_of(node, "GET", "/v1/status") for node in cluster.using(holder.key)} == {401}
        with contextlib.suppress(http.client.IncompleteRead):  # by which node learns of it first
            assert b'"type":"error"' in stream.read()


@pytest.mark.full
def test_each_event_is_sent_by_one_node(cluster):
    nodes = list(cluster)
    with Receiver() as receiver:
        webhook = hook(nodes[0], receiver.url, "sandbox.deleted")
        for node in nodes * 4:
            node.delete(create_on(node))
        route = f"/v1/webhooks/{webhook['id']}/deliveries"
        receiver.wait_for(12)
        eventually(
            lambda: all(each["status"] for each in nodes[1].call("GET", route)["deliveries"]),
            "all are noted",
        )
        receiver.shutdown()
    assert (
        len({head["webhook-id"] for _, head in receiver.requests}) == len(receiver.requests) == 12
    )


@pytest.mark.full
def test_a_nodes_port_gives_a_stranger_nothing(cluster):
    a = next(iter(cluster))
    address, port = nodes_of(a)[0]["address"].split(":")
    for options in ([], ["-psk", "00" * 32, "-psk_identity", "sandboxer node"]):
        command = ["openssl", "s_client", "-connect", f"{address}:{port}", *options]
        assert subprocess.run(command, input=b"", capture_output=True, timeout=TIMEOUT).returncode


@pytest.mark.full
def test_handshakes_that_never_end_keep_no_node_out(cluster):
    a, b, _ = cluster
    address, port = nodes_of(a)[0]["address"].split(":")
    with contextlib.ExitStack() as stack:
        for _ in range(1100):
            stack.enter_context(socket.create_connection((address, int(port)), TIMEOUT))
        assert b.sh(create_on(a), "echo reached") == "reached"


@pytest.mark.full
def test_only_an_operator_sees_nodes_and_each_has_its_metrics(cluster):
    a, b, _ = cluster
    create_on(a)
    assert status_of(a.new_account(), "GET", "/v1/nodes") == 403
    assert [line.split()[:3] for line in b.output("node", "ls").splitlines()[1:]] == [
        ["a", "ready", "1"],
        ["b", "ready", "0"],
        ["c", "ready", "0"],
    ]
    for node, running in ((a, 1), (b, 0)):
        lines = node.output("metrics").splitlines()
        assert f'sandboxer_sandboxes{{state="running"}} {running}' in lines
        assert "sandboxer_cluster_nodes_present 3" in lines
