"""The monitor's control socket, and what it makes of bad input."""

import json
import os
import select
import socket
import subprocess

import pytest
from clients.monitor import BUILD, TIMEOUT, VMM, MonitorError, connect_unix, request
from harness.common import eventually

TINY = str(BUILD / "guests/tiny")
DRIVE = {"drive_id": "d", "is_root_device": False, "path_on_host": TINY, "is_read_only": True}

BAD_REQUESTS = [
    ("PUT", "/machine-config", b'{"vcpu_count": 1,', "malformed JSON at line 1"),
    ("PUT", "/machine-config", b'{"vcpu_count": 1, "vcpu_count": 2}', "duplicate"),
    ("PUT", "/machine-config", b"[1]", "expected a JSON object"),
    ("PUT", "/machine-config", b"[" * 100000, "depth"),
    ("PUT", "/machine-config", b'{"\xff": 1}', "malformed JSON"),
    ("PUT", "/machine-config", None, "expected a JSON object"),
    ("PUT", "/machine-config", {"vcpus": 2, "mem_size_mib": 64}, 'unknown field "vcpus"'),
    ("PUT", "/machine-config", {"vcpu_count": 2}, '"mem_size_mib" is required'),
    ("PUT", "/machine-config", {"vcpu_count": 33, "mem_size_mib": 64}, "from 1 to 32"),
    ("PATCH", "/machine-config", {"vcpu_count": 2, "mem_size_mib": 1 << 44}, "mem_size_mib"),
    ("PATCH", "/machine-config", {"mem_size_mib": -1}, "whole number"),
    ("PATCH", "/machine-config", {"cpu_template": "T2"}, "cpu_template"),
    ("PUT", "/boot-source", {"kernel_image_path": "/no/kernel"}, "/no/kernel: No such file"),
    ("PUT", "/boot-source", {}, "kernel_image_path"),
    ("PUT", "/drives/d", DRIVE | {"path_on_host": "/no/disk"}, "/no/disk: No such file"),
    ("PUT", "/drives/d", DRIVE | {"path_on_host": "/usr"}, "neither a regular file"),
    ("PUT", "/drives/e", DRIVE, "must match the id in the URL"),
    ("PUT", "/drives/d", DRIVE | {"rate_limiter": {"ops": {"size": 1}}}, "refill_time"),
    ("PUT", "/drives/d", DRIVE | {"socket": "/s"}, "not supported"),
    ("PATCH", "/drives/d", {"drive_id": "d"}, "only after the VM has started"),
    ("PUT", "/network-interfaces/n", {"iface_id": "n", "host_dev_name": "lo"}, "open TAP lo"),
    ("PUT", "/network-interfaces/n", {"iface_id": "n", "guest_mac": "6:0"}, "guest_mac"),
    ("PUT", "/vsock", {"guest_cid": 3, "uds_path": "/" + "x" * 200}, "at most 107 bytes"),
    ("PUT", "/actions", {"action_type": "InstanceStart"}, "PUT /boot-source"),
    ("PUT", "/pmem", {}, "no route PUT /pmem"),
    ("PUT", "/pmem/p", {}, "no pmem devices"),
    ("PUT", "/mmds", {}, "no metadata service"),
    ("GET", "/mmds", None, "no metadata service"),
    ("PUT", "/mmds/config", {}, "no metadata service"),
    ("PUT", "/cpu-config", {}, "no CPU templates"),
    ("GET", "/hotplug/memory", None, "no memory hotplug"),
    ("PATCH", "/balloon/hinting/start", {}, "no free page hinting"),
    ("PUT", "/balloon", {"amount_mib": 0, "free_page_hinting": True}, "no free page hinting"),
    ("PUT", "/balloon", {"amount_mib": 129}, "from 0 to 128"),
    ("PUT", "/logger", {"level": "Loud"}, "must be Off, Error"),
    ("PUT", "/metrics", {}, '"metrics_path" is required'),
    ("PUT", "/actions", {"action_type": "FlushMetrics"}, "needs PUT /metrics"),
    ("PUT", "/snapshot/load", {"mem_backend": {"backend_type": "Uffd"}}, "no userfaultfd"),
    ("PUT", "/snapshot/load", {"snapshot_path": TINY}, "Firecracker's snapshots cannot"),
]


def test_bad_requests_get_one_clear_error_and_change_nothing(new_monitor):
    monitor = new_monitor()
    before = monitor.call("GET", "/vm/config")
    for method, route, body, message in BAD_REQUESTS:
        status, answer = request(monitor.api, method, route, body)
        assert status == 400 and message in answer["fault_message"], (route, body, answer)
    status, _ = request(
        monitor.api, "PUT", "/vsock", {"guest_cid": 2, "uds_path": str(monitor.vsock)}
    )
    assert status == 400 and not monitor.vsock.exists()
    assert monitor.call("GET", "/vm/config") == before


def test_bad_requests_do_not_disturb_a_running_vm(guest):
    before = guest.monitor.call("GET", "/vm/config")
    limiter = {"bandwidth": {"size": 1, "refill_time": 1000}}
    for method, route, body, _ in [
        *(case for case in BAD_REQUESTS if case[:2] != ("PATCH", "/drives/d")),
        ("PATCH", "/vm", {"state": "Paused", "force": True}, ""),
        ("PATCH", "/drives/root", {"drive_id": "root", "rate_limiter": limiter, "x": 1}, ""),
        ("PUT", "/snapshot/load", guest.parent.load_request(), ""),
    ]:
        assert request(guest.monitor.api, method, route, body)[0] == 400
    assert guest.monitor.call("GET", "/vm/config") == before
    assert guest.sh("dd if=/dev/vda bs=1M count=1 iflag=direct | wc -c") == "1048576"


@pytest.mark.parametrize(
    ("raw", "status"),
    [
        (b"PUT /vm HTTP/1.1\r\nContent-Length: -1\r\n\r\n", b"400"),
        (b"PUT /vm HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n{", b"413"),
        (b"GET / HTTP/1.1\r\nX: " + b"x" * 20000, b"431"),
        (b"\x00\x01 nonsense", b"400"),
    ],
    ids=["negative length", "huge body", "huge head", "not HTTP"],
)
def test_bad_http_gets_a_json_error(new_monitor, raw, status):
    with connect_unix(new_monitor().api) as connection:
        connection.sendall(raw)
        head, body = connection.recv(4096).split(b"\r\n\r\n")
    assert head.split()[1] == status and json.loads(body)["fault_message"]


def test_stalled_clients_do_not_keep_others_out(new_monitor):
    monitor = new_monitor(flags=["--id", "my-vm"])
    stalled = [connect_unix(monitor.api) for _ in range(50)]
    stalled[-1].sendall(b"PUT /entropy HTTP/1.1\r\nContent-Length: 2\r\n\r\n{")
    assert monitor.call("GET", "/") == {
        "id": "my-vm",
        "state": "Not started",
        "vmm_version": monitor.call("GET", "/version")["sandboxer_version"],
        "app_name": "sbx-vmm",
    }
    stalled[-1].sendall(b"}")
    assert stalled[-1].recv(100).startswith(b"HTTP/1.1 204")


def test_bad_kernels_are_named_and_a_good_one_still_starts(new_monitor, folder):
    monitor, path = new_monitor(), folder / "kernel"
    monitor.put("/machine-config", vcpu_count=1, mem_size_mib=128)

    def head_of(name, size):
        with open(BUILD / "kernel" / name, "rb") as kernel:
            return kernel.read(size)

    for content, message in [
        (head_of("vmlinux", 3_000_000), "truncated"),
        (head_of("vmlinuz", 3_000_000), "truncated"),
        (b"", "truncated"),
        (b"text " * 1000, "neither an ELF kernel"),
    ]:
        path.write_bytes(content)
        monitor.put("/boot-source", kernel_image_path=str(path))
        with pytest.raises(MonitorError, match=f"load the kernel {path}: .*{message}"):
            monitor.start()
    monitor.put("/machine-config", vcpu_count=1, mem_size_mib=8)
    monitor.put("/boot-source", kernel_image_path=str(BUILD / "guest-kernel/vmlinuz"))
    with pytest.raises(MonitorError, match='raise "mem_size_mib"'):
        monitor.start()

    monitor.put("/boot-source", kernel_image_path=TINY, boot_args="off")
    monitor.start()
    assert monitor.process.wait(TIMEOUT) == 0 and monitor.console() == "!"


def test_an_unreadable_disk_is_named(new_monitor, folder):
    (folder / "disk").touch(mode=0)
    without_override = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    with pytest.raises(MonitorError, match=f"open the disk {folder}/disk: Permission denied; "):
        new_monitor(wrapper=without_override).put(
            "/drives/d", **DRIVE | {"path_on_host": str(folder / "disk")}
        )


@pytest.mark.parametrize(
    ("hide", "message"),
    [
        ("mount --bind /dev/null /dev/kvm", "/dev/kvm does not answer as KVM"),
        ("mount -t tmpfs tmpfs /dev", "open /dev/kvm: No such file"),
    ],
)
def test_unusable_kvm_is_explained(tiny, hide, message):
    with pytest.raises(MonitorError, match=f"{message}.*docs/start/no-virtualization.md"):
        tiny("off", wrapper=["unshare", "--mount", "sh", "-c", f'{hide} && exec "$@"', "sh"])


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("{", "malformed JSON"),
        ('{"boot_source": {}}', 'unknown field "boot_source"'),
        ('{"mmds-config": {}, "pmem": [], "logger": null}', "no metadata service"),
        ('{"drives": [{"drive_id": "a", "typo": 1}]}', 'drives[0]: unknown field "typo"'),
    ],
)
def test_a_bad_config_file_gives_one_line(folder, config, message):
    (folder / "vm.json").write_text(config)
    command = [VMM, "--api-sock", folder / "api", "--config-file", folder / "vm.json"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
    assert result.returncode == 1 and result.stderr.count("\n") == 1 and message in result.stderr
    assert not (folder / "api").exists()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--start-time-us", "jailer cannot launch"),
        ("--seccomp-filter", "filters are built in"),
        ("--metadata", "no metadata service"),
    ],
)
def test_flags_that_are_left_out_are_refused_by_name(flag, message):
    result = subprocess.run([VMM, "--id", "a", flag, "1"], capture_output=True, text=True)
    assert result.returncode == 2 and flag in result.stderr and message in result.stderr


def test_with_api_fd_the_monitor_works_on_descriptors_alone(folder):
    with socket.socket(socket.AF_UNIX) as listener, open(TINY) as kernel:
        listener.bind(str(folder / "api"))
        listener.listen()
        process = subprocess.Popen(
            [VMM, "--api-fd", str(listener.fileno())],
            pass_fds=[listener.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
        try:
            status, answer = request(
                folder / "api", "PUT", "/boot-source", {"kernel_image_path": TINY}
            )
            assert status == 400 and "descriptor named kernel" in answer["fault_message"]
            fds = {"kernel": kernel.fileno()}
            assert (
                request(folder / "api", "PUT", "/boot-source", {"boot_args": "off"}, fds)[0] == 204
            )
            request(folder / "api", "PUT", "/actions", {"action_type": "InstanceStart"})
            assert process.communicate(timeout=TIMEOUT)[0] == b"!" and process.returncode == 0
        finally:
            process.kill()


def test_the_vm_does_not_outlive_its_front_process(tiny):
    monitor = tiny("halt")
    vm_process = os.pidfd_open(monitor.pids()[1])
    monitor.process.kill()
    eventually(lambda: select.select([vm_process], [], [], 0)[0], "the VM process has gone")
    os.close(vm_process)


def test_a_drive_honours_flushes_unless_it_is_told_not_to(new_monitor):
    monitor = new_monitor()
    for fields, expected in (({}, "Writeback"), ({"cache_type": "Unsafe"}, "Unsafe")):
        monitor.put("/drives/d", **DRIVE | fields)
        assert monitor.call("GET", "/vm/config")["drives"][0]["cache_type"] == expected
