"""The walls around a monitor, and what code that has taken one over can do inside them."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
from clients.monitor import BUILD, VMM
from harness.common import MIB, eventually, process_status
from harness.intruder import THREADS, attempt, descriptors_of, intruder_in_place, threads_of
from harness.leftovers import monitor_pids

WALLS = ["seccomp", "uid", "namespaces", "cgroup", "landlock", "limits"]
NAMESPACES = ("mnt", "pid", "net", "ipc", "uts")
# What nothing but the filter stops, and what the other walls stop too. The exec goes last.
FILTERED = ("reserve_space", "make_socket", "make_ring", "ring_socket", "ring_reserve_space")
WALLED = (
    *("open_outside", "open_siblings_disk", "open_template", "ring_open", "connect_socket"),
    *("grow_by_zeroing", "grow_by_writing", "ring_grow_by_writing"),
    *("signal_process", "signal_thread", "trace_process", "run_program"),
)


@pytest.fixture
def order():
    with intruder_in_place() as order:
        yield order


class Scene:
    """A sandbox whose monitor has been taken over, replaced when it dies, and a sibling."""

    def __init__(self, daemon, order, outside_socket):
        self.daemon, self.order, self.outside_socket = daemon, order, outside_socket
        self.sibling = daemon.create()
        self.victim = None
        pool = daemon.home / "data/pool"
        self.siblings_disk = pool / "sandboxes" / self.sibling / "disk"
        self.template = next(pool.glob("templates/*/memory.0"))
        # So that it is the jail that stops an attempt, and not the files' modes.
        for file in (self.siblings_disk, self.template):
            for path in (file, *file.parents[:2]):
                path.chmod(0o777)

    def aim(self, name, pid):
        held = descriptors_of(pid).items()
        (own_disk,) = (fd for fd, path in held if path.endswith(f"{self.victim}/disk"))
        opens = {
            "open_outside": ("open_to_read", Path("/etc/passwd")),
            "open_siblings_disk": ("open_to_read", self.siblings_disk),
            "open_template": ("open_to_write", self.template),
        }
        targets = {
            "ring_open": self.siblings_disk,
            "connect_socket": self.outside_socket,
            "run_program": Path("/bin/true"),
        } | dict.fromkeys(("signal_process", "signal_thread", "trace_process"), self.sibling_pid)
        return opens.get(name) or (name, targets.get(name, own_disk))

    @property
    def sibling_pid(self):
        return monitor_pids(self.sibling)[0]

    def attempt(self, role, name):
        """As harness.intruder.attempt, but a monitor's end is "killed" or "success"."""
        if not self.victim:
            self.victim = self.daemon.create()
            (self.pid,) = monitor_pids(self.victim)
        outcome = attempt(self.order, self.pid, role, *self.aim(name, self.pid))
        if outcome != "exit":
            return outcome
        ended = self.daemon.wait_until_ended(self.victim)
        self.victim = None
        if ended["state"] == "stopped":  # by the exit status of /bin/true
            return "success"
        self.last_words = ended["stateReason"]
        assert "killed by signal 31" in self.last_words
        return "killed"


@pytest.fixture
def scene(daemon, order, folder):
    def make(*waived):
        if waived:
            daemon.down()
            daemon.up("--waive", ",".join(waived))
        return Scene(daemon, order, folder / "socket")

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "socket"))
        listener.listen()
        yield make
    if daemon.call("GET", "/v1/status")["walls"] != WALLS:
        daemon.delete_all()
        daemon.down()


def test_every_attempt_fails_in_every_role(scene, repeats):
    scene, roles = scene(), list(THREADS)
    for index, name in enumerate((*FILTERED, *WALLED)):
        # Only the I/O thread may enter the ring, so that is where the ring's own rules are met.
        first = roles.index("io") if name.startswith("ring_") else index
        for turn in range(repeats(1, len(roles))):
            role = roles[(first + turn) % len(roles)]
            outcome = scene.attempt(role, name)
            if name.startswith("ring_") and role == "io":
                assert outcome == ("EFBIG" if "writing" in name else "EACCES"), name
            assert outcome != "success", (role, name)
    assert scene.daemon.sh(scene.sibling, "echo unharmed") == "unharmed"


def test_a_monitor_that_its_filter_ends_names_the_call(scene):
    scene = scene()
    assert scene.attempt("vcpu", "make_socket") == "killed"
    assert "refused the system call socket (" in scene.last_words


@pytest.mark.full
def test_every_attempt_succeeds_with_the_jail_off(scene, order):
    scene = scene(*WALLS)
    order.makes_own_ring = True
    assert scene.daemon.call("GET", f"/v1/sandboxes/{scene.sibling}")["walls"] == []
    for name in (*FILTERED, *WALLED):
        assert scene.attempt("io", name) == "success", name


@pytest.mark.full
@pytest.mark.parametrize("waived", [["seccomp"], ["seccomp", "landlock"]], ids="+".join)
def test_the_other_walls_hold_without_the_filter(scene, order, waived):
    scene = scene(*waived)
    order.makes_own_ring = True
    for name in WALLED:
        assert scene.attempt("control", name).startswith("E"), name


def test_a_monitor_holds_only_its_own_files_and_cannot_write_its_template(daemon, order):
    sandbox = daemon.create()
    (pid,) = monitor_pids(sandbox)
    files = {fd: path for fd, path in descriptors_of(pid).items() if path.startswith("/")}
    shared = {fd for fd, path in files.items() if "/templates/" in path}
    others = {path for fd, path in files.items() if fd not in shared and sandbox not in path}
    assert others == {"/dev/null", "/dev/kvm", "/dev/net/tun", f"/proc/{pid}/pagemap"} and shared
    for fd in shared:
        assert attempt(order, pid, "vcpu", "write_held_file", fd) == "EBADF"
        assert attempt(order, pid, "vcpu", "map_held_file", fd) == "EACCES"


def test_a_snapshot_is_out_of_reach_of_the_monitor_that_made_it(order, tiny, folder):
    monitor = tiny("halt")
    pid = monitor.pids()[1]
    before = descriptors_of(pid)
    monitor.pause()
    order.keeps_descriptors = True
    files = {"snapshot_path": folder / "state", "mem_file_path": folder / "memory"}
    monitor.put("/snapshot/create", **{name: str(path) for name, path in files.items()})
    order.keeps_descriptors = False

    kept = [fd for fd, path in descriptors_of(pid).items() if fd not in before and "/" in path]
    assert len(kept) == 2
    for fd in kept:
        assert attempt(order, pid, "control", "map_held_file", fd) == "success"
    for path in files.values():
        with open(path, "rb") as file:
            assert b"intruder" not in file.read(4096)


def test_the_walls_are_up_as_the_host_sees_them(daemon, sandbox):
    (pid,), (sibling,) = monitor_pids(sandbox), monitor_pids(daemon.create())
    assert json.loads(daemon.output("info", sandbox, "--json"))["walls"] == WALLS
    assert " ".join(WALLS) in daemon.output("info")

    threads = threads_of(pid)
    for name in THREADS.values():
        status = process_status(f"{pid}/task/{threads[name]}")
        assert (status["NoNewPrivs"], status["Seccomp_filters"]) == ("1", "2")
        assert int(status["CapPrm"], 16) == int(status["CapEff"], 16) == 0
        assert status["Uid"] not in (process_status(sibling)["Uid"], "0\t0\t0\t0")
    for name in NAMESPACES:
        assert len({os.readlink(f"/proc/{p}/ns/{name}") for p in (pid, sibling, "self")}) == 3
    assert not os.listdir(f"/proc/{pid}/root")

    cgroup = Path("/sys/fs/cgroup/sandboxer", sandbox)
    assert (cgroup / "cgroup.procs").read_text().split() == [str(pid)]
    assert 512 * MIB < int((cgroup / "memory.max").read_text()) < 768 * MIB
    assert (cgroup / "cpu.max").read_text().split() == ["200000", "100000"]
    assert int((cgroup / "pids.max").read_text()) < 64
    daemon.call("DELETE", f"/v1/sandboxes/{sandbox}", status=204)
    eventually(lambda: not cgroup.exists(), "its cgroup is gone")


def test_the_daemon_does_not_start_without_a_wall_that_was_not_waived(folder):
    script = 'mount -t tmpfs tmpfs /sys/fs/cgroup && exec "$@"'
    command = ["unshare", "-m", "sh", "-c", script, "sh", BUILD / "bin/sbxd", "--home", folder]
    result = subprocess.run(command, capture_output=True, timeout=60)
    assert result.returncode == 1 and b"--waive cgroup" in result.stderr


def test_by_hand_it_raises_the_walls_that_it_can(tiny, folder):
    assert tiny("halt").call("GET", "/jail")["walls"] == [w for w in WALLS if w != "cgroup"]
    command = [VMM, "--api-sock", folder / "api", "--require", "cgroup"]
    result = subprocess.run(command, capture_output=True, timeout=60)
    assert result.returncode == 1 and b"--waive cgroup" in result.stderr


def test_by_hand_one_refusal_names_every_wall_that_did_not_go_up(tiny, folder):
    # As in a container: root that may neither make namespaces nor change its user.
    contained = ["setpriv", "--bounding-set=-sys_admin,-setuid"]
    command = [*contained, VMM, "--api-sock", folder / "api"]
    result = subprocess.run(command, capture_output=True, timeout=60)
    assert result.returncode == 1 and result.stderr.endswith(b"--waive uid,namespaces\n")
    monitor = tiny("halt", wrapper=contained, flags=["--waive", "uid,namespaces"])
    assert monitor.call("GET", "/jail")["walls"] == ["seccomp", "landlock", "limits"]


def test_without_root_it_has_all_but_a_uid_and_a_cgroup(tiny):
    # An account that may use /dev/kvm and, by way of a capability, the test's files.
    script = """mount -t tmpfs tmpfs /dev && mknod -m 666 /dev/kvm c 10 232 &&
        exec setpriv --reuid=65534 --regid=65534 --clear-groups \
            --inh-caps=+dac_override --ambient-caps=+dac_override "$@" """
    monitor = tiny("halt", wrapper=["unshare", "-m", "sh", "-c", script, "sh"])
    assert monitor.call("GET", "/jail")["walls"] == ["seccomp", "namespaces", "landlock", "limits"]


def test_monitors_that_share_a_uid_do_not_share_a_limit_on_tasks(new_monitor):
    for _ in range(3):  # which have over 64 threads between them
        monitor = new_monitor(flags=["--uid", "1900000000"])
        monitor.put("/machine-config", vcpu_count=24, mem_size_mib=16)
        monitor.put("/boot-source", kernel_image_path=str(BUILD / "guests/tiny"), boot_args="halt")
        monitor.start()
        assert monitor.call("GET", "/")["state"] == "Running"


def test_with_no_room_for_kvms_worker_the_monitor_ends_and_says_why(tiny):
    if not any("kvm-nx" in name for name in threads_of(tiny("halt").pids()[1])):
        pytest.skip("this KVM starts no worker in the monitor")
    Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+pids")
    cgroup = Path("/sys/fs/cgroup", f"few-tasks-{os.getpid()}")
    cgroup.mkdir()
    (cgroup / "pids.max").write_text("3")  # control, io and vcpu0
    monitor = tiny("halt", flags=["--cgroup", str(cgroup)])
    assert monitor.process.wait(60) == 1 and "raise the limit on tasks" in monitor.log()
    cgroup.rmdir()
