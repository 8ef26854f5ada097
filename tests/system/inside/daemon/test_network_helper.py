"""What sbx-net's rules let through when it is gone, and as the host changes. No VM is needed."""

import contextlib
import itertools
import subprocess
from pathlib import Path

import pytest
from harness.common import eventually
from harness.net_helper import ADD_RESOLVED, ALLOW_LIST, ATTACH, Mailbox, NetHelper, PretendGuest
from harness.network import Namespace
from harness.outside import HOST, LINK, NEIGHBOUR, OTHER_PUBLIC, PRIVATE, PUBLIC, Outside, ip

EVERYONE_ON_THE_LINK = ("224.0.0.1", "255.255.255.255", "ff02::1")


def output(script):
    return subprocess.check_output(script, shell=True, text=True)


class Scene:
    def __init__(self, folder, stack):
        def kept(thing):
            return stack.enter_context(contextlib.closing(thing))

        stack.enter_context(kept(Namespace()).entered())
        ip("link set lo up")
        self.rules_before = output("ip rule; ip -6 rule")
        with kept(Outside()).entered():
            self.world = Mailbox()
        self.host, self.helper, self.rounds = Mailbox(), NetHelper(folder), itertools.count()
        kept(self.world.socket), kept(self.host.socket)
        assert not self.helper.start()
        stack.callback(self.helper.stop)
        self.guests = stack.enter_context(contextlib.ExitStack())
        self.guest = self.guests.enter_context(contextlib.closing(PretendGuest(self.helper)))

    def restart(self, **settings):
        self.helper.stop()
        assert not self.helper.start(**settings)
        self.guest.take_addresses(self.helper.attach(self.guest.id)[0])

    def assert_online(self):
        """Whatever was sent before has arrived by then, if it ever does."""
        text = f"online{next(self.rounds)}"
        self.guest.send(text, PUBLIC)
        eventually(lambda: self.world.addresses_reached(text) == set(PUBLIC), "it is online")
        self.world.send(text, self.guest.addresses[1:], source=PUBLIC[1])
        eventually(lambda: self.guest.addresses_reached(text), "it can be reached")

    def reached(self, addresses):
        text = f"probe{next(self.rounds)}"
        self.guest.send(text, addresses)
        self.assert_online()
        return self.world.addresses_reached(text)


@pytest.fixture
def scene(folder):
    with contextlib.ExitStack() as stack:
        yield Scene(folder, stack)


def assert_nothing_passes_after(command, scene):
    guest = scene.guest
    scene.assert_online()
    with contextlib.closing(PretendGuest(scene.helper)) as other:
        scene.helper.stop()
        subprocess.run(["nft", command], check=True)
        guest.send("leak", PUBLIC + PRIVATE + HOST + EVERYONE_ON_THE_LINK + other.addresses)
        scene.world.send("intrusion", guest.addresses)
        scene.host.send("intrusion", guest.addresses)
        scene.restart()
        scene.assert_online()
        for place in (scene.world, scene.host, other):
            assert not place.addresses_reached("leak")
        assert not guest.addresses_reached("intrusion")


def test_without_the_table_no_packet_passes(scene):
    assert_nothing_passes_after("flush ruleset", scene)
    assert_nothing_passes_after("flush table inet sandboxer", scene)
    scene.guests.close()
    scene.helper.stop()
    assert output("ip rule; ip -6 rule") == scene.rules_before


def test_resolved_addresses_of_the_current_policy_outlast_a_flush(scene):
    scene.helper.ask(ATTACH, scene.guest.id, ALLOW_LIST, 2, OTHER_PUBLIC)
    scene.helper.ask(ATTACH, scene.guest.id, ALLOW_LIST, 3, PUBLIC[:1])
    scene.helper.ask(ADD_RESOLVED, scene.guest.id, ALLOW_LIST, 3, PUBLIC[1:])
    scene.helper.ask(ATTACH, scene.guest.id, ALLOW_LIST, 3)
    output("nft flush ruleset")
    eventually(lambda: ".resolved6" in output("nft list ruleset"), "the list is back")
    assert not scene.reached(OTHER_PUBLIC)


@pytest.mark.full
def test_forwarding_stays_on_and_guarded_for_a_bridge_that_came_later(scene):
    def forwarding():
        return output("cd /proc/sys/net; cat ipv4/ip_forward ipv6/conf/all/forwarding").split()

    def run_while(change):
        assert not scene.helper.start()
        ip(change)
        scene.helper.stop()

    scene.guests.close()
    scene.helper.stop()
    output("echo 0 >/proc/sys/net/ipv4/ip_forward")
    ip("link add earlier type bridge")
    run_while("link add other type veth")
    assert forwarding() == ["0", "0"]

    run_while("link add containers type bridge")
    run_while("link delete earlier")
    assert forwarding() == ["2", "2"]
    assert output("nft list tables") == "table inet sandboxer_guard\n"
    assert output("nft list ruleset").count(" drop\n") == 2

    run_while("link delete containers")
    assert forwarding() == ["0", "0"] and not output("nft list ruleset")


def is_guarded(family="ipv4"):
    return f"nfproto {family} iifname !=" in output("nft list chain inet sandboxer forward")


def test_forwarding_that_an_earlier_daemon_turned_on_stays_guarded(scene):
    scene.helper.stop()
    assert not scene.helper.start(prefix=None)
    assert is_guarded("ipv6")


def test_forwarding_that_another_turns_on_is_theirs_and_one_that_is_turned_off_comes_back(scene):
    switch = Path("/proc/sys/net/ipv4/ip_forward")

    switch.write_text("0")
    eventually(lambda: switch.read_text() == "2\n", "forwarding is back")
    assert is_guarded()
    scene.assert_online()
    switch.write_text("1")
    eventually(lambda: not is_guarded(), "the host is a router, as was asked")
    Path("/proc/sys/net/ipv6/conf/all/forwarding").write_text("1")
    eventually(lambda: not is_guarded("ipv6"), "it is one for IPv6 too")
    scene.guests.close()
    scene.helper.stop()
    assert switch.read_text() == "1\n" and not output("nft list ruleset")


def their_rules():
    return output("nft list table inet theirs")


def add_their_table(policy, rules):
    chain = f"{{ type filter hook forward priority 0; policy {policy}; {rules} }}"
    output(f"""nft -f - <<'END'
        table inet theirs {{
            chain denylist {{ ip daddr {OTHER_PUBLIC[0]} drop; }}
            chain the_end {{ limit rate 1/second log prefix "no"; reject; }}
            chain one {chain}
            chain two {chain}
        }}\nEND""")


@pytest.mark.parametrize(
    ("policy", "ending"),
    [("drop", ""), ("accept", 'counter; log prefix "no" drop;'), ("accept", "jump the_end;")],
)
def test_another_table_that_drops_by_default_passes_guests_after_its_rules(scene, policy, ending):
    add_their_table(policy, f"jump denylist; {ending}")
    eventually(lambda: their_rules().count("sbx0-*") == 4, "it has rules for us")
    assert scene.reached(OTHER_PUBLIC) == {OTHER_PUBLIC[1]}
    scene.restart()
    assert their_rules().count("sbx0-*") == 4
    scene.guests.close()
    scene.helper.stop()
    assert "sbx" not in their_rules() and "jump denylist" in their_rules()


def test_the_operators_later_rules_go_first_and_one_for_our_taps_ends_ours(scene):
    add_their_table("drop", "")
    eventually(lambda: "sbx0-*" in their_rules(), "it has rules for us")
    output("nft add rule inet theirs one jump denylist")
    eventually(lambda: scene.reached(OTHER_PUBLIC) == {OTHER_PUBLIC[1]}, "their rule holds")
    output(f"""nft 'add rule inet theirs one iifname "sbx*" ip daddr {PUBLIC[0]} accept'""")
    eventually(lambda: "sbx0-*" not in their_rules(), "the table is theirs alone")


def test_a_vpn_that_takes_every_route_leaves_the_way_to_guests(scene):
    ip("route add blackhole 10.0.0.0/8 table 52\nrule add priority 5270 table 52")
    scene.assert_online()


def test_rules_that_name_no_priority_get_the_usual_order_as_wg_quick_needs(scene):
    ip("""route add blackhole default table 51820
        rule add not fwmark 51820 table 51820
        rule add table main suppress_prefixlength 0""")
    eventually(lambda: "32764:" in output("ip rule"), "both have moved")
    rules = output("ip rule").splitlines()
    assert [rule.split(":")[0] for rule in rules] == "0 0 5000 32764 32765 32766 32767".split()
    assert "suppress_prefixlength 0" in rules[3] and "not from all" in rules[4]
    scene.assert_online()


def test_a_guest_is_online_while_sbx_net_is_gone_and_afterwards(scene):
    scene.helper.stop()
    scene.assert_online()
    scene.restart()
    scene.assert_online()
    scene.host.send("hello", scene.guest.addresses)
    eventually(lambda: len(scene.guest.addresses_reached("hello")) == 2, "the host reaches it")


@pytest.mark.full
def test_a_tap_with_no_route_and_no_gate_gets_both(scene):
    """So the first release leaves one."""
    scene.helper.stop()
    output("""ip route flush dev sbx0-0; tc qdisc delete dev sbx0-0 clsact
        nft delete chain inet sandboxer depart
        ip rule delete type blackhole; ip -6 rule delete type blackhole; true""")
    scene.restart()
    assert_nothing_passes_after("flush ruleset", scene)


def test_a_guest_loses_its_old_addresses_when_the_node_gets_new_ones(scene):
    old = scene.guest.addresses
    scene.restart(subnet="10.207.64.0/24", prefix="2001:db8:5:0:1::/80")
    new = scene.guest.addresses
    scene.guest.take_addresses(old)
    scene.guest.send("forged", PUBLIC)
    scene.guest.take_addresses(new)
    scene.assert_online()
    assert not scene.world.addresses_reached("forged")


def test_attached_prefixes_are_closed_as_they_come_and_go(scene):
    def wait_until_reached(expected):
        eventually(lambda: scene.reached(OTHER_PUBLIC) == set(expected), f"{expected} is reached")

    assert scene.reached(NEIGHBOUR + OTHER_PUBLIC) == set(OTHER_PUBLIC)
    # In a table that no rule uses, so that only sbx-net can keep the packets from arriving.
    routes = "".join(f"route VERB {address} dev {LINK} table 77\n" for address in OTHER_PUBLIC)
    ip(routes.replace("VERB", "add"))
    wait_until_reached([])
    scene.restart()
    assert not scene.reached(OTHER_PUBLIC)
    ip(routes.replace("VERB", "delete"))
    wait_until_reached(OTHER_PUBLIC)

    ip("link add other type veth")
    ip(f"address add 192.0.2.1 peer {OTHER_PUBLIC[0]} dev other")
    wait_until_reached(OTHER_PUBLIC[1:])
    ip("link delete other")
    wait_until_reached(OTHER_PUBLIC)


@pytest.mark.full
def test_what_is_routed_into_a_tunnel_or_by_default_is_not_attached(scene):
    ip(f"""tuntap add vpn mode tun
        link set vpn up
        route add {OTHER_PUBLIC[0]} dev vpn table 77
        route add 128.0.0.0/1 dev {LINK} table 77
        route add 2000::/3 dev {LINK} table 77""")
    scene.restart()
    assert scene.reached(OTHER_PUBLIC) == set(OTHER_PUBLIC)
