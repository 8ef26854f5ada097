"""sbx-vmm and Firecracker, which one client drives by the same requests."""

import contextlib
import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from clients.disk import clone_disk
from clients.monitor import KIT, VMM, Monitor, connect_vsock, request

from .subject import BOOT_ARGS, KERNEL, MEMORY_MIB, Drive, Running, Subject

FIRECRACKER = shutil.which("firecracker")


def files_in(saved: Path) -> dict[str, Any]:
    return {"snapshot_path": f"{saved}/state", "mem_file_path": f"{saved}/memory"}


class Dialect(Subject):
    program: Sequence[str]

    def drive_settings(self, drive: Drive) -> dict[str, Any]:
        return {}

    def load_settings(self, saved: Path) -> dict[str, Any]:
        return {}

    def write_snapshot(self, monitor: Monitor, target: Path, origin: Path | None) -> None:
        monitor.put("/snapshot/create", **files_in(target))

    def running(self, monitor: Monitor, origin: Path | None) -> Running:
        def save(target: Path) -> None:
            monitor.pause()
            self.write_snapshot(monitor, target, origin)
            clone_disk(monitor.folder / "disk", target / "disk")
            monitor.resume()

        return Running(monitor.folder, partial(connect_vsock, monitor.vsock), monitor.pids(), save)

    @contextlib.contextmanager
    def boot_in(self, folder: Path, drives: Sequence[Drive], tap: str | None) -> Iterator[Running]:
        with contextlib.closing(Monitor(folder, program=self.program)) as monitor:
            monitor.put("/machine-config", vcpu_count=1, mem_size_mib=MEMORY_MIB)
            boot = {"kernel_image_path": str(KERNEL), "initrd_path": str(KIT / "initramfs")}
            monitor.put("/boot-source", boot_args=BOOT_ARGS, **boot)
            # Relative paths, so that each copy finds its own.
            for index, drive in enumerate([Drive(Path("disk")), *drives]):
                monitor.put(
                    f"/drives/d{index}",
                    drive_id=f"d{index}",
                    path_on_host=str(drive.path),
                    is_root_device=index == 0,
                    cache_type="Writeback",
                    **self.drive_settings(drive),
                )
            if tap:
                monitor.put("/network-interfaces/eth0", iface_id="eth0", host_dev_name=tap)
            monitor.put("/vsock", guest_cid=3, uds_path=monitor.vsock.name)
            monitor.put("/entropy")
            monitor.start()
            yield self.running(monitor, None)

    @contextlib.contextmanager
    def restore_in(self, folder: Path, saved: Path) -> Iterator[Running]:
        with contextlib.closing(Monitor(folder, program=self.program)) as monitor:
            settings = files_in(saved) | self.load_settings(saved)
            monitor.put("/snapshot/load", resume_vm=True, **settings)
            yield self.running(monitor, saved)


class Ours(Dialect):
    name = "sbx-vmm"
    program = (str(VMM), "--enable-pci", "--no-keyboard")

    def make_template(self, script: str | None = None) -> Path:
        template = super().make_template(script)
        with self.restore(template) as vm:
            vm.first_result()
            body = {"working_set_path": f"{template}/working-set"}
            request(vm.folder / "api", "PUT", "/snapshot/working-set", body)
        return template

    def load_settings(self, saved: Path) -> dict[str, Any]:
        path = saved / "working-set"
        return {"working_set_path": str(path)} if path.exists() else {"record_working_set": True}


class Firecracker(Dialect):
    name = "Firecracker, PCI"
    program: Sequence[str] = (str(FIRECRACKER), "--level", "Off", "--enable-pci")
    has_two_engines = True

    def drive_settings(self, drive: Drive) -> dict[str, Any]:
        return {"io_engine": "Async" if drive.by_ring else "Sync"}


class FirecrackerMmio(Firecracker):
    name = "Firecracker, MMIO"
    program = (str(FIRECRACKER), "--level", "Off")


class FirecrackerDiff(Firecracker):
    """It tracks what the guest writes, and saves only that, over a reflink of what it restored."""

    name = "Firecracker, diff snapshot"

    def load_settings(self, saved: Path) -> dict[str, Any]:
        return {"track_dirty_pages": True}

    def write_snapshot(self, monitor: Monitor, target: Path, origin: Path | None) -> None:
        if origin:
            clone_disk(origin / "memory", target / "memory")
        kind = "Diff" if origin else "Full"
        monitor.put("/snapshot/create", snapshot_type=kind, **files_in(target))
