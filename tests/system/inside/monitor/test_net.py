import contextlib
import socket
import statistics
import threading
import time

import pytest
from harness.common import MIB, eventually
from harness.guest import assert_echoes
from harness.network import GUEST_ADDRESS, HOST_ADDRESS

pytestmark = pytest.mark.both_transports

RATE = 500_000  # bytes a second


def set_limit(guest, direction, kind, per_second):
    limiter = {kind: {"size": per_second // 4, "refill_time": 250}}
    body = {"iface_id": "eth0", f"{direction}_rate_limiter": limiter}
    guest.monitor.call("PATCH", "/network-interfaces/eth0", body)


def rate_of(read_counter, seconds):
    """The slope through many samples, so that no single burst or late sample decides it."""
    samples = []
    for _ in range(seconds * 10):
        samples.append((read_counter(), time.monotonic()))
        time.sleep(0.1)
    counts, times = zip(*samples, strict=True)
    return statistics.linear_regression(times, counts).slope


def assert_rate(read_counter, seconds, expected):
    """A full bucket forgets, so a host that stalls leaves a window short. It gets another."""
    for _ in range(4):
        if (measured := rate_of(read_counter, seconds)) == pytest.approx(expected, rel=0.05):
            return
    pytest.fail(f"the rate is {measured} instead of {expected}")


@contextlib.contextmanager
def saturated(guest):
    """TCP through the guest's echo, as fast as the slower direction allows."""
    guest.background("probe tcp-serve 7", until_output=True)
    connection = guest.network.connect_to_guest(7)

    def repeat(step):
        with contextlib.suppress(OSError):
            while step():
                pass

    steps = (lambda: connection.send(bytes(65536)), lambda: connection.recv(MIB))
    threads = [threading.Thread(target=repeat, args=[step]) for step in steps]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        connection.shutdown(socket.SHUT_RDWR)
        for thread in threads:
            thread.join()
        connection.close()


def test_tcp_through_the_tap_uses_offloads_both_ways(guest):
    guest.background("probe tcp-serve 7", until_output=True)
    assert_echoes(guest.network.connect_to_guest(7), 16)
    counters = guest.counters("eth0")
    for direction in ("rx", "tx"):
        assert counters[f"{direction}_bytes"] > 16 * MIB
        assert counters[f"{direction}_bytes"] / counters[f"{direction}_packets"] > 1514
        assert not counters[f"{direction}_dropped"]
    assert guest.sh("cat /sys/class/net/eth0/address") == "06:00:00:00:00:02"


@pytest.mark.full
def test_tcp_works_after_the_driver_resets_the_device(guest):
    guest.sh(f"""cd /sys/bus/virtio/drivers/virtio_net; device=$(echo virtio*)
        echo $device >unbind && echo $device >bind
        ip link set eth0 up && ip address add {GUEST_ADDRESS}/30 dev eth0""")
    guest.background("probe tcp-serve 7", until_output=True)
    assert_echoes(guest.network.connect_to_guest(7), 2)


@pytest.mark.parametrize("direction", ["tx", "rx"])
@pytest.mark.full
@pytest.mark.both_transports(mmio=pytest.mark.long)
def test_the_shaped_rate_is_within_5_percent_and_changes_while_running(guest, direction, repeats):
    set_limit(guest, direction, "bandwidth", RATE)
    with saturated(guest):
        for rate in (RATE, RATE // 2):
            set_limit(guest, direction, "bandwidth", rate)
            held = guest.counters("eth0")[f"{direction}_throttled"]
            eventually(
                lambda held=held: guest.counters("eth0")[f"{direction}_throttled"] > held + 3,
                "the bucket is empty",
            )
            assert_rate(lambda: guest.network.guest_bytes()[direction], repeats(3, 10), rate)


@pytest.mark.full
def test_a_packet_limit_holds_under_a_udp_flood_and_reception_recovers(guest):
    guest.sh(f"ping -c 1 {HOST_ADDRESS}")  # or the flood would wait for ARP, and be dropped
    set_limit(guest, "rx", "ops", 40)
    with guest.network.entered(), socket.socket(type=socket.SOCK_DGRAM) as flood:
        for _ in range(2000):
            flood.sendto(bytes(100), (GUEST_ADDRESS, 9))
    assert_rate(lambda: guest.counters("eth0")["rx_packets"], 3, 40)

    set_limit(guest, "rx", "ops", 0)
    guest.background("probe tcp-serve 7", until_output=True)
    assert_echoes(guest.network.connect_to_guest(7), 1)
