import os

import pytest
from clients.monitor import TIMEOUT
from harness.common import eventually, private_kib


def serial(monitor):
    return monitor.call("GET", "/counters")["serial"]


def test_input_reaches_the_guest_whole_and_its_end_is_harmless(tiny):
    monitor, text = tiny("echo"), os.urandom(500).hex()
    monitor.process.stdin.write(text.encode())
    monitor.process.stdin.close()
    monitor.process.stdin = None
    eventually(lambda: monitor.console() == "!" + text, "the input is echoed")
    assert monitor.call("GET", "/")["state"] == "Running"


def test_linux_reads_and_writes_the_console_by_interrupt(guest):
    reader = guest.background(
        "exec 3</dev/ttyS0; echo; head -n 1 <&3; seq 300 >/dev/ttyS0; cat", True
    )
    guest.monitor.process.stdin.write(b"typed at the console\n")
    guest.monitor.process.stdin.flush()
    eventually(lambda: "300" in guest.monitor.console(), "the output is complete")
    assert guest.finish(reader).stdout == b"\ntyped at the console\n"


@pytest.mark.full
def test_a_flood_fills_neither_the_log_nor_memory(tiny):
    monitor = tiny("flood", flags=["--console-limit", "10000"])
    eventually(lambda: serial(monitor)["dropped_bytes"], "output is dropped")
    memory, dropped = private_kib(monitor.pids()[1]), serial(monitor)["dropped_bytes"]
    eventually(lambda: serial(monitor)["dropped_bytes"] > dropped + 20000, "the guest goes on")
    assert (monitor.folder / "console").stat().st_size == 10000
    assert private_kib(monitor.pids()[1]) <= memory + 16

    monitor.process.terminate()
    assert monitor.process.wait(TIMEOUT) == 143
    assert (monitor.folder / "console").stat().st_size == 10000 + 65536  # and its last words


@pytest.mark.long
def test_a_console_that_nobody_reads_stops_neither_the_guest_nor_the_exit(tiny, folder):
    os.mkfifo(folder / "pipe")
    wrapper = ["sh", "-c", f'exec "$@" 1<>{folder}/pipe', "sh"]
    monitor = tiny("flood", wrapper=wrapper)
    eventually(lambda: serial(monitor)["dropped_bytes"], "output is dropped")
    monitor.process.terminate()
    assert monitor.process.wait(TIMEOUT) == 143
