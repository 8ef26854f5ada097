"""The debian image: systemd as PID 1, and a container inside."""

import json
import shutil
from pathlib import Path

import pytest
from clients.monitor import BUILD
from harness.sandbox import Sandbox

pytestmark = pytest.mark.long
BOOTED = "/run/systemd/units/invocation:systemd-user-sessions.service"
HOST_KEY = "ssh-keyscan -T 120 -t ed25519 localhost | cut -d' ' -f2-"


@pytest.fixture(scope="module")
def box(shared_daemon):
    said = shared_daemon.sbx("image", "import", "debian", BUILD / "tests/debian.tar").stderr
    assert said, "a long import shows progress"
    with Sandbox(shared_daemon, image="debian", init=True) as sandbox:
        yield sandbox
    shared_daemon.sbx("image", "rm", "debian")


def test_systemd_is_pid_1_and_its_services_run(box):
    # Each systemctl takes the one vCPU from the boot, which in a slow lab outlasts one request.
    for _ in range(10):
        if box.sh(f"for _ in $(seq 60); do [ -L {BOOTED} ] && echo up && break; sleep 1; done"):
            break
    state = "systemctl is-system-running --wait || systemctl status --failed || true"
    assert box.sh(f"cat /proc/1/comm; {state}") == "systemd\nrunning"
    tools = "python3 -c ''; git --version; curl --version; sudo true; cat <(getent hosts localhost)"
    assert "localhost" in box.sh(f'bash -ec "{tools}; test -x /usr/sbin/ufw"', user="user")
    sleeper = box.start("exec sleep 999")
    assert box.sh("pidof sleep") == str(box.call("GET", f"/commands/{sleeper}")["pid"])


def test_a_user_has_the_tools_for_ordinary_work(box):
    script = """cd; echo 'int main() {}' | cc -x c -; ./a.out; ping -c 1 127.0.0.1 >/dev/null
        python3 -m venv --without-pip own; python3 -c 'import ensurepip, pip'
        type npm unzip nano vi >/dev/null; node -p '"[6]"' | jq '.[0] * 7'
        touch é; LANG=C.UTF-8 ls -q é"""
    assert box.sh(f"set -e; {script}", user="user").split() == ["42", "é"]


def test_a_fork_serves_ssh_with_a_key_of_its_own(box):
    daemon = box.daemon
    box.sh("systemctl start ssh")
    (fork,) = daemon.fork(box.id)
    assert daemon.sh(fork, HOST_KEY) == daemon.sh(fork, "cat /etc/ssh/*.pub") != box.sh(HOST_KEY)
    assert daemon.sh(fork, "cat /etc/machine-id") != box.sh("cat /etc/machine-id")
    daemon.post(fork, "commands", 201, argv=["systemctl", "poweroff"])
    assert daemon.wait_until_ended(fork)["state"] == "stopped"
    daemon.delete(fork)


def test_a_container_runs_on_overlayfs_under_a_cgroup_limit(box):
    for program in (shutil.which("runc", path="/usr/sbin:/usr/bin"), "/bin/busybox"):
        box.write(f"/c/lower/{Path(program).name}", Path(program).read_bytes(), mode="755")
    box.sh("""cd /c && mkdir upper work rootfs && lower/runc spec &&
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay rootfs""")
    spec = json.loads(box.read("/c/config.json"))
    script = "echo $$; /busybox cat /sys/fs/cgroup/memory.max; /busybox hostname"
    spec["process"] |= {"terminal": False, "args": ["/busybox", "sh", "-c", script]}
    spec["linux"] |= {"cgroupsPath": "/inner"}
    spec["linux"]["resources"]["memory"] = {"limit": 64 << 20}
    box.write("/c/config.json", json.dumps(spec).encode())
    assert box.sh("cd /c && lower/runc run inner").split() == ["1", str(64 << 20), "runc"]


def test_bridge_and_netfilter_modules_load_on_demand(box):
    box.sh("""ip link add docker0 type bridge &&
        ip link add a0 master docker0 type veth peer name b0 &&
        iptables -t nat -A POSTROUTING -s 172.17.0.0/16 -j MASQUERADE""")
    assert {"bridge", "veth", "nf_nat"} <= set(box.sh("cut -d' ' -f1 /proc/modules").split())
