"""The table in docs/guides/networking.md, with packets from root in a guest, on IPv4 and IPv6."""

import base64
import contextlib
import ipaddress
import json
import os
import re
import signal
import socket
import sqlite3
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness.common import eventually
from harness.leftovers import monitor_pids
from harness.name_server import NameServer, query
from harness.outside import (
    HOST,
    LINK,
    NEIGHBOUR,
    OPERATOR_BLOCKED,
    OTHER_PUBLIC,
    PRIVATE,
    PUBLIC,
    ROUTED_PREFIX,
    greet_and_echo,
    ip,
    serving,
)
from harness.sandbox import Prober

# A time-out would be EINPROGRESS.
REFUSED = "ECONNREFUSED"
GATEWAY = "10.207.0.1"
ZONE = {
    "one.test": PUBLIC,
    "deep.sub.wild.test": PUBLIC,
    "wild.test": OTHER_PUBLIC,
    "other.test": OTHER_PUBLIC,
    "inner.wild.test": (PRIVATE[0], PRIVATE[-1]),
    "mixed.test": (PRIVATE[0], *NEIGHBOUR, *PUBLIC, *HOST, *OPERATOR_BLOCKED, PRIVATE[-1]),
    "many.test": [f"198.51.100.{n}" for n in range(150, 250)],
}


@pytest.fixture(scope="module")
def names(outside):
    return NameServer(outside, PUBLIC[0], ZONE)


@pytest.fixture(scope="module")
def shared_box(node, names):
    with Prober(node) as sandbox:
        yield sandbox


@pytest.fixture
def box(shared_box):
    shared_box.set_network(network="internet")
    return shared_box


def greeting(connection):
    with connection:
        return connection.recv(100).decode().strip()


def assert_host_reaches(addresses, port=7):
    for address in addresses:
        assert greeting(socket.create_connection((address, port), 60))


def assert_online(box):
    assert box.tcp(PUBLIC) == [HOST[0], box.addresses()[1]]


def datagrams_that_arrive(box, outside, targets):
    """One that is allowed goes last on each family, and so shows that the others had their time."""
    outside.datagrams.clear()
    box.send("blocked", targets)
    box.send("last", [(address, 9) for address in PUBLIC])
    eventually(lambda: [text for text, _ in outside.datagrams].count(b"last") == 2, "they came")
    return [datagram for datagram in outside.datagrams if datagram[0] != b"last"]


def resolve(box, name):
    found = box.sh(f"nslookup {name} | grep -A1 ^Name: | grep ^Address || true")
    return {line.split()[1] for line in found.splitlines()}


def test_the_internet_sees_the_host_on_ipv4_and_the_sandbox_on_ipv6(box):
    assert_online(box)
    assert box.sh(f"ping -c1 {PUBLIC[0]} && ping -c1 {PUBLIC[1]}").count("1 packets received") == 2


def test_internal_networks_are_refused_at_once_and_counted(box, outside):
    addresses = PRIVATE + OPERATOR_BLOCKED + NEIGHBOUR
    assert_host_reaches(addresses)
    before = box.network()["blockedPackets"]
    assert box.tcp(addresses) == [REFUSED] * len(addresses)
    assert box.network()["blockedPackets"] == before + len(addresses)
    assert not datagrams_that_arrive(box, outside, [(address, 9) for address in addresses])


def test_the_node_calls_no_neighbour_on_an_accounts_behalf(node):
    for host in (NEIGHBOUR[0], f"[{NEIGHBOUR[1]}]"):
        refusal = node.error(400, "POST", "/v1/webhooks", {"url": f"https://{host}:7/"})
        assert "--allow-internal" in refusal
        report = node.call("POST", "/v1/inspect/headers", {"url": f"http://{host}:7/"})
        assert "--allow-internal" in json.dumps(report)


def test_the_host_is_refused_on_each_of_its_addresses(box, outside):
    with serving("tcp", "::", 7007, greet_and_echo):
        assert all(greeting(outside.connect(address, 7007)) for address in HOST)
        assert_host_reaches([GATEWAY], 7007)
        assert box.tcp([*HOST, GATEWAY], 7007) == [REFUSED] * 3


def test_port_25_is_refused_and_submission_works(box):
    assert_host_reaches(PUBLIC, 25)
    assert box.tcp(PUBLIC, 25) == [REFUSED] * 2
    assert REFUSED not in box.tcp(PUBLIC, 587)


def test_a_fork_is_online_and_cannot_reach_or_pass_for_its_original(box, outside):
    box.listen(7001)
    box.sh("/run/sandboxer/firewall allow 7001")
    assert greeting(outside.connect(box.addresses()[1], 7001)) == "here"
    assert_host_reaches(box.addresses()[:1], 7001)
    with Prober(box.daemon, copy_of=box) as fork:
        assert_online(fork)
        assert not set(fork.addresses()) & set(box.addresses())
        assert fork.tcp(box.addresses(), 7001) == [REFUSED] * 2

        sources = [*box.addresses(), *OTHER_PUBLIC, *HOST]
        forged = [(PUBLIC[":" in source], 9, source) for source in sources]
        assert not datagrams_that_arrive(fork, outside, forged)
        assert fork.network()["forgedPackets"] == len(sources)
        assert box.network()["forgedPackets"] == 0


@pytest.mark.full
def test_the_flows_of_deleted_sandboxes_are_forgotten(box):
    def tracked():
        return Path("/proc/net/nf_conntrack").read_text()

    with Prober(box.daemon, copy_of=box) as fork:
        assert_online(fork)
        address = ipaddress.ip_address(fork.addresses()[1]).exploded
        assert address in tracked()
    for _ in range(12):  # which uses up the TAPs that are ready
        box.daemon.delete(box.daemon.create())
    assert address not in tracked()


def test_ipv6_from_outside_meets_the_guests_firewall_and_ipv4_never_arrives(box, outside):
    ipv4, ipv6 = box.addresses()
    box.listen(7002)
    with pytest.raises((ConnectionRefusedError, TimeoutError)):
        outside.connect(ipv6, 7002, timeout=2)
    box.sh("/run/sandboxer/firewall allow 7002")
    assert greeting(outside.connect(ipv6, 7002)) == "here"
    for address, source in ((ipv4, PUBLIC[0]), (ipv6, PRIVATE[-1])):
        with pytest.raises(ConnectionRefusedError):
            outside.connect(address, 7002, source)
    box.sh("/run/sandboxer/firewall deny 7002")
    with pytest.raises((ConnectionRefusedError, TimeoutError)):
        outside.connect(ipv6, 7002, timeout=2)


def test_no_network_is_none_and_outlasts_a_stop(box, names):
    box.daemon.sbx("net", "set", box.id, "--no-network")
    box.call("POST", "/stop", {})
    box.call("POST", "/resume", {})
    names.asked.clear()
    assert box.tcp([*PUBLIC, GATEWAY], 53) == [REFUSED] * 3
    box.set_network(network="internet")
    assert_online(box)
    assert not names.asked


def test_an_allow_list_of_ranges_opens_nothing_internal(box):
    box.set_network(allow=[f"{PUBLIC[0]}/32", "8.0.0.0/6", "::/0"])
    assert_online(box)
    assert box.tcp([OTHER_PUBLIC[0], NEIGHBOUR[1], PRIVATE[0], PRIVATE[-1]]) == [REFUSED] * 4
    assert box.tcp(PUBLIC, 25) == [REFUSED] * 2


def test_an_entry_that_can_open_nothing_is_refused(box):
    entries = ["10.1.2.3", "fd00::/8", "localhost", *OPERATOR_BLOCKED, *NEIGHBOUR, ROUTED_PREFIX]
    for entry in entries:
        error = box.error(400, "PATCH", "/network", {"allow": [PUBLIC[0], entry]})
        assert entry in error["message"]
    for route in ("/v1/sandboxes", box.url("/fork")):
        assert entries[0] in box.daemon.error(400, "POST", route, {"allow": entries[:1]})
    assert box.network()["network"] == "internet"


def test_a_stored_policy_loads_as_it_was_or_else_as_none(box):
    def load(change):
        with contextlib.closing(sqlite3.connect(box.daemon.home / "data/db/state.db")) as db, db:
            update = "UPDATE sandboxes SET spec = json_patch(spec, ?) WHERE id = ?"
            db.execute(update, (json.dumps(change), box.id))
        network = box.network()
        return network["network"], network["allow"]

    assert load({"network": "allowList", "allow": ["10.1.2.3"]}) == ("allowList", ["10.1.2.3"])
    assert load({"allow": ["a.test", "a..test"]}) == ("none", [])
    for mode in ("proxied", 7, None):
        assert load({"network": mode, "allow": None}) == ("none", [])


def test_an_allow_list_of_names_answers_and_opens_only_those(box, names):
    box.set_network(allow=["*.Wild.test.:*"])
    names.asked.clear()
    assert box.tcp(PUBLIC) == [REFUSED] * 2
    assert resolve(box, "deep.sub.wild.test") == set(PUBLIC)
    assert_online(box)
    for name in ("other.test", "wild.test", "notwild.test"):
        assert not resolve(box, name)
    assert set(names.asked) == {"deep.sub.wild.test"}
    assert box.network()["blockedQueries"] >= 3

    assert not resolve(box, "inner.wild.test")
    assert box.tcp([*OTHER_PUBLIC, *ZONE["inner.wild.test"]]) == [REFUSED] * 4
    box.set_network(allow=["other.test:*"])
    assert box.tcp(PUBLIC) == [REFUSED] * 2


def test_the_relay_tells_of_no_address_that_is_closed(box, names):
    assert resolve(box, "mixed.test") == set(PUBLIC)
    names.asked.clear()
    box.sh(f"nslookup {PRIVATE[0]}; nslookup {NEIGHBOUR[1]}; nslookup {PUBLIC[0]}; true")
    assert set(names.asked) == {ipaddress.ip_address(PUBLIC[0]).reverse_pointer}


@pytest.mark.parametrize("tighter", [{"network": "none"}, {"allow": ["other.test"]}])
def test_tightening_cuts_open_flows(box, outside, tighter):
    port, accepted = 7100, []

    for address in PUBLIC:
        with outside.listen(address, port) as listener:
            box.start(f"exec nc {address} {port} -e cat")
            accepted.append(listener.accept()[0])
    for connection in accepted:
        connection.settimeout(60)
        connection.sendall(b"a")
        assert connection.recv(1) == b"a"
    box.set_network(**tighter)
    for connection in accepted:
        with connection, pytest.raises(ConnectionResetError):
            connection.sendall(b"b")
            connection.recv(1)


def test_the_relay_serves_udp_and_tcp_and_follows_the_hosts_resolvers(box, outside, state):
    assert resolve(box, "one.test") == set(PUBLIC)
    message = query("many.test")
    framed = base64.b64encode(len(message).to_bytes(2) + message).decode()
    answer = box.sh(f"echo {framed} | base64 -d | nc {GATEWAY} 53 | base64")
    assert struct.unpack_from("!H", base64.b64decode(answer), 8) == (len(ZONE["many.test"]),)

    NameServer(outside, OTHER_PUBLIC[0], {"one.test": OTHER_PUBLIC})
    (state / "resolv.conf").write_text(f"nameserver {OTHER_PUBLIC[0]}\n")
    assert resolve(box, "one.test") == set(OTHER_PUBLIC)
    (state / "resolv.conf").write_text(f"nameserver {PUBLIC[0]}\n")


@pytest.mark.full
def test_a_flood_of_queries_is_refused_and_a_neighbour_is_still_answered(box):
    with Prober(box.daemon, copy_of=box) as flooder:
        message = base64.b64encode(query("one.test")).decode()
        targets = f"$(yes {GATEWAY},53 | head -1500)"
        flooder.sh(f"echo {message} | base64 -d | net-probe send {targets}")
        assert flooder.network()["blockedQueries"] > 0
        assert resolve(box, "one.test") == set(PUBLIC)


def test_a_bad_entry_is_named_and_changes_no_rule(box):
    box.set_network(allow=list(PUBLIC))
    entries = ["198.51.100.0/33", "198.51.100.300", "198.51.100.1/24", "2001:db8::/129", "", "*"]
    entries += ["a..test", "a.*.test", "https://a.test", "a.test:0", 'a" }; flush ruleset; {']
    for entry in entries:
        error = box.error(400, "PATCH", "/network", {"allow": [OTHER_PUBLIC[0], entry]})
        assert entry in error["message"]
    assert "256" in box.error(400, "PATCH", "/network", {"allow": ["a.test"] * 257})["message"]
    assert box.network()["allow"] == list(PUBLIC)
    assert box.tcp([PUBLIC[0], OTHER_PUBLIC[0]]) == [HOST[0], REFUSED]


def is_cut(connection):
    try:
        connection.sendall(b"a")
    except ConnectionError:
        return True


def test_a_guest_that_holds_up_an_order_cannot_hold_up_tighter_policies(box, outside, names):
    def ask_relay(name):
        """As the guest, which cannot run meanwhile."""
        with socket.socket(type=socket.SOCK_DGRAM) as client:
            client.setsockopt(socket.SOL_IP, socket.IP_TRANSPARENT, 1)
            client.bind((source, 0))
            client.sendto(query(name), (GATEWAY, relay_port))

    listing = subprocess.check_output(["nft", "list chain inet sandboxer find_relay"], text=True)
    relay_port = int(re.search(r"udp dport 53 dnat.*:(\d+)", listing)[1])
    with Prober(box.daemon, copy_of=box) as staller, ThreadPoolExecutor() as pool:
        source, flows = staller.addresses()[0], []
        for address in (OTHER_PUBLIC[0], PUBLIC[0]):
            with outside.listen(address, 7200) as listener:
                staller.start(f"exec nc {address} 7200 -e cat")
                flows.append(listener.accept()[0])
        (monitor,) = monitor_pids(staller.id)[-1:]
        os.kill(monitor, signal.SIGSTOP)
        try:
            pool.submit(staller.call, "POST", "/pause", {})
            eventually(lambda: staller.call("GET", "")["state"] == "pausing", "it is busy")
            first = pool.submit(staller.set_network, allow=[PUBLIC[0], "one.test"])
            eventually(lambda: is_cut(flows[0]), "the first change is in force")

            names.asked.clear()
            ask_relay("other.test")
            ask_relay("one.test")
            eventually(lambda: "one.test" in names.asked, "the allowed name is looked up")
            assert "other.test" not in names.asked

            second = pool.submit(staller.set_network, network="none")
            eventually(lambda: is_cut(flows[1]), "the second change is in force")
            assert not first.done() and not second.done()
        finally:
            os.kill(monitor, signal.SIGCONT)
            for flow in flows:
                flow.close()
        assert second.result()["network"] == "none"
        staller.call("POST", "/resume", {})
        assert staller.tcp(PUBLIC) == [REFUSED] * 2
        staller.set_network(network="internet")
        assert_online(staller)


def test_a_guest_cannot_choose_its_port_on_the_hosts_address(box, outside):
    with outside.listen(PUBLIC[0], 7201) as listener:
        box.start(f"net-probe tcp {PUBLIC[0]},7201,{box.addresses()[0]},443")
        connection, (_, port) = listener.accept()
    connection.close()
    assert port >= 52000


@pytest.mark.parametrize("command", ["flush ruleset", "flush chain inet sandboxer forward"])
def test_the_table_comes_back_when_something_flushes_it(box, command):
    box.set_network(allow=list(PUBLIC))
    log = box.daemon.home / "daemon.log"
    before = log.read_text().count("it is back")
    subprocess.run(["nft", command], check=True)
    eventually(lambda: log.read_text().count("it is back") > before, "sbx-net has noticed")
    assert_online(box)
    assert box.tcp([OTHER_PUBLIC[0], PRIVATE[0]]) == [REFUSED] * 2


def test_large_transfers_cross_an_uplink_with_a_smaller_mtu(box):
    ip(f"link set {LINK} mtu 1400")
    try:
        for address in PUBLIC:
            echoed = box.sh(f"head -c 300k /dev/zero | nc {address} 7 | tail -n+2 | wc -c")
            assert int(echoed) == 300 << 10
    finally:
        ip(f"link set {LINK} mtu 1500")


def test_beside_a_table_that_drops_by_default_a_sandbox_has_its_network_and_its_policy(box):
    chains = "".join(
        f"chain {hook} {{ type filter hook {hook} priority filter; policy drop; iif lo accept; }}; "
        for hook in ("forward", "input")
    )
    subprocess.run(["nft", f"table ip docker {{ {chains} }}"], check=True)
    try:
        eventually(lambda: not box.daemon.call("GET", "/v1/network")["obstacles"], "it is passed")
        assert_online(box)
        assert box.tcp(PRIVATE[:1]) == [REFUSED]
    finally:
        subprocess.run(["nft", "delete table ip docker"], check=True)
