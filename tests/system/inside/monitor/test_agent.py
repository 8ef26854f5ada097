"""PID 1: its protocol, and what commands can count on."""

import os
import signal
import struct
import time

import pytest
from clients.agent import AgentError, Type, encode, number
from harness.common import MIB, eventually


@pytest.fixture
def guest(shared_guest):
    return shared_guest


def test_the_start_message_can_be_applied_again(guest):
    identity = "hostname; cat /etc/hostname /etc/machine-id; echo $A.$B; date +%s"
    guest.start(hostname="one", env=["A=1", "B=2"])
    first = guest.sh(identity).split()
    guest.sh("date -s 2001-01-01")
    guest.start(hostname="two", env=["A=3"])
    before, second, after = time.time(), guest.sh(identity).split(), time.time()

    assert first[:2] + first[3:4] == ["one", "one", "1.2"]
    assert second[:2] + second[3:4] == ["two", "two", "3."]
    assert len(first[2]) == 32 and first[2] != second[2]
    assert before - 2 <= int(second[4]) <= after + 1


def test_commands_find_what_a_container_runtime_supplies(guest):
    guest.sh("ping -c 1 localhost && test -f /etc/resolv.conf && test -c /dev/pts/ptmx")
    assert guest.sh("ls -A /run; cat <(echo substituted) >/dev/stdout") == "sandboxer\nsubstituted"
    assert guest.sh("cat /proc/self/oom_score_adj; ls /proc/self/fd").split() == list("00123")
    with guest.session() as session:  # with no shell, which ignores a signal of its own accord
        session.call(
            Type.EXEC, id="signals", arg=["grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"]
        )
        assert session.wait().stdout.count(b"0" * 16) == 2


def test_users_get_their_groups_home_and_pipes(guest):
    who = "id; pwd; echo $HOME >/dev/stdout"
    assert guest.sh(who, user="user").splitlines() == [
        "uid=1000(user) gid=1000(user) groups=100(users),1000(user)",
        "/home/user",
        "/home/user",
    ]
    assert guest.sh("id -u; id -G; pwd", user="4242:users", cwd="/tmp").split() == [
        "4242",
        "100",
        "/tmp",
    ]
    for fields, message in (
        ({"user": "ghost"}, '^"user" .*no user ghost'),
        ({"cwd": "/no"}, '^"cwd" cannot be /no: No such file'),
        ({"cwd": "/etc/passwd"}, '^"cwd" .*Not a directory'),
    ):
        with pytest.raises(AgentError, match=message):
            guest.run("true", **fields)


def test_a_tilde_in_a_working_directory_means_what_it_does_to_the_shell(guest):
    assert guest.sh("pwd", cwd="~user") == guest.sh("pwd", cwd="~", user="user") == "/home/user"
    guest.start(env=["HOME=/usr"])
    assert guest.sh("pwd", cwd="~/bin") == "/usr/bin"
    with guest.session() as session:
        session.write_file("~/note", b"here", 0o644)
    assert guest.sh("cat ~/note") == "here"


@pytest.mark.full
def test_orphans_are_reaped_and_no_status_is_lost(new_guest, base, repeats):
    guest = new_guest().restore(base)  # in which no upload has made a cgroup
    orphans = f"for i in $(seq {repeats(100, 300)}); do (: &); done; exit 9"
    with guest.session() as session:
        session.spawn(orphans)
        assert [guest.run(f"exit {code}").exit_code for code in range(5)] == list(range(5))
        assert session.wait().exit_code == 9
    eventually(lambda: guest.sh("ps -o stat | grep -c Z || true") == "0", "no zombie is left")
    assert guest.sh("ls -d /sys/fs/cgroup/commands/*/ | wc -l") == "1"


def test_a_background_child_neither_delays_the_result_nor_dies(guest):
    child = "while [ ! -e /enough ] && echo noise; do echo >>/alive; sleep 0.1; done"
    result = guest.run(f"({child}) >&2 & seq 20000")
    assert result.exit_code == 0 and result.stdout.split()[-1] == b"20000"
    eventually(lambda: int(guest.sh("cat /alive | wc -l")) > 10, "the child has gone on")
    guest.sh("touch /enough")


def test_both_streams_carry_large_binary_output_and_input_ends(guest):
    data = os.urandom(MIB)
    result = guest.run(
        "cat >/tmp/f; for i in 1 2 3; do cat /tmp/f; cat /tmp/f >&2; done", data=data
    )
    assert result.stdout == result.stderr == data * 3
    assert guest.sh("wc -c") == "0"


def test_a_timeout_kills_the_whole_tree(guest):
    result = guest.run("setsid sh -c 'sleep 1001 & sleep 1001' & sleep 1001", timeout_ms=1500)
    assert result.exit_code == 124
    eventually(lambda: "sleep 1001" not in guest.sh("ps"), "every descendant is gone")


def test_a_stalled_reader_blocks_neither_other_commands_nor_a_kill(guest):
    with guest.session() as stalled:
        command = stalled.spawn("yes")
        eventually(lambda: guest.sh("cat /proc/$(pidof yes)/wchan") == "pipe_write", "it is held")
        with guest.session() as session:
            session.call(Type.SIGNAL, id=command, signal=signal.SIGKILL)
        result = stalled.wait()
    assert result.exit_code == 137 and result.stdout == b"y\n" * (len(result.stdout) // 2)


def test_a_command_outlives_its_connection_and_is_read_from_an_offset(guest):
    command = guest.background("echo first; read line; echo $line; exit 3", until_output=True)
    with guest.session() as session:
        session.call(Type.INPUT, id=command, data=b"second\n", end=0)
        session.call(Type.ATTACH, id=command, stdout_offset=3)
        result = session.wait()
    assert (result.exit_code, result.stdout) == (3, b"st\nsecond\n")


def test_output_that_nobody_reads_is_bounded_and_the_gap_shows(guest):
    command = guest.background("read go; head -c 3145728 /dev/zero; touch /done")
    with guest.session() as session:
        session.call(Type.INPUT, id=command, end=1)
        eventually(lambda: guest.run("test -e /done").exit_code == 0, "it has finished")
        session.call(Type.ATTACH, id=command)
        assert number(session.receive()[1]["offset"]) == 2 * MIB


@pytest.mark.full
def test_a_memory_hog_is_killed_and_the_sandbox_still_answers(guest):
    assert guest.run("tail /dev/zero").exit_code == 137
    assert guest.sh("echo alive") == "alive"


def test_bad_frames_end_only_their_own_session(guest):
    for frame, message in [
        (struct.pack("<BBHI", 2, Type.PING, 0, 0), "wire version 2"),
        (struct.pack("<BBHI", 1, Type.PING, 0, 1 << 30), "exceeds the limit"),
        (struct.pack("<BBHIHI", 1, Type.EXEC, 0, 6, 9, 100), "runs past the end"),
        (encode(63), "does not know"),
        (encode(Type.START, hostname="no-entropy"), "entropy"),
        (encode(Type.EXEC, id="no-arguments"), "needs an id and arguments"),
        (encode(Type.ATTACH, id="missing"), "no such command"),
    ]:
        with guest.session() as session, pytest.raises(AgentError, match=message):
            session.connection.sendall(frame)
            session.receive()
    assert guest.sh("echo fine") == "fine"


def test_frozen_commands_stand_still_in_a_copy_until_its_start_message(base, new_guest, folder):
    def written(machine):
        with machine.session() as session:
            session.send(Type.LIST_COMMANDS, id=chatter)
            return session.receive()[1]["stdout_offset"]

    guest = new_guest().restore(base)
    chatter = guest.background("while :; do echo; usleep 1000; done", until_output=True)
    with guest.session() as session:
        session.call(Type.FREEZE)
    copy = new_guest().restore(guest.snapshot(folder / "frozen", "Layer"))
    written(copy)  # which lets the agent take what was in the pipe
    before = written(copy)
    time.sleep(0.5)
    assert written(copy) == before
    copy.start()
    eventually(lambda: written(copy) != before, "it goes on")
