"""A host with Intel's VMX, which Bochs emulates and QEMU does not.

Bochs has no virtio and cannot start a kernel by itself. So the host boots from a CD, finds a copy
of the checkout on a disk, and writes to serial ports.
"""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from labkit import linux
from labkit.common import CHECKOUT, find_program
from labkit.emulated import open_state_disk

HOSTS = CHECKOUT / "build/hosts"
COPIED = ("pyproject.toml", "api/openapi.yaml", "api/monitor-openapi.yaml", "tests", "tools")
BUILT = ("bin", "kit", "guests", "guest-kernel/vmlinux", "guest-kernel/vmlinuz")
MODULES = "ata_piix sd_mod ext4"
SYSLINUX_FILES = ("/usr/lib/ISOLINUX/isolinux.bin", "/usr/lib/syslinux/modules/bios/ldlinux.c32")
# The TSC counts instructions, whatever rate CPUID claims for it.
KERNEL_ARGUMENTS = (
    "console=ttyS0,115200 quiet panic=-1 reboot=t mitigations=off init_on_alloc=0 "
    "tsc=reliable tsc_early_khz=200000"
)

# Bochs 3.0's own BIOS cannot read this CD. The clock counts instructions, so a slow machine
# changes no time limit inside.
SETTINGS = """
cpu: model={cpu}, ips=200000000, ignore_bad_msrs=1, reset_on_triple_fault=0
clock: sync=none, time0=utc
memory: guest=2048, host=2048
romimage: file=/usr/share/seabios/bios.bin
vgaromimage: file={bochs}/share/vgabios/vgabios.bin
display_library: term
pci: enabled=1, chipset=i440fx
ata0: enabled=1
ata1: enabled=1
ata0-master: type=disk, mode=volatile, path=system
ata0-slave: type=disk, mode=flat, path=files.ext4
ata1-master: type=disk, mode=flat, path=state
ata1-slave: type=cdrom, status=inserted, path=boot.iso
boot: cdrom
com1: enabled=1, mode=file, dev=console
com2: enabled=1, mode=file, dev=output
speaker: enabled=0
sound: driver=dummy
log: bochs.log
panic: action=fatal
error: action=report
info: action=ignore
"""


def _make_cd(work, kernel, command):
    cd = work / "cd"
    cd.mkdir()
    for file in (*SYSLINUX_FILES, kernel / "vmlinuz"):
        shutil.copy(file, cd)
    (work / "job").write_text(shlex.join(map(str, command)))
    files = [
        f"{CHECKOUT}/tests/hosts/intel-init:init",
        "/bin/busybox:bin/busybox",
        f"{work}/job:job",
    ]
    with open(cd / "initrd", "wb") as initrd:
        pack = [CHECKOUT / "firmware/make-initramfs", kernel, MODULES, *files]
        subprocess.run(pack, stdout=initrd, check=True)
    (cd / "isolinux.cfg").write_text(f"default vmlinuz initrd=initrd {KERNEL_ARGUMENTS}\n")
    burn = "-as mkisofs -quiet -b isolinux.bin -no-emul-boot -boot-info-table -o boot.iso cd"
    subprocess.run(["xorriso", *burn.split()], cwd=work, check=True, capture_output=True)


def _make_files_disk(work, kernel):
    checkout = work / "files/checkout"
    checkout.mkdir(parents=True)
    paths = [*COPIED, *(f"build/{path}" for path in BUILT)]
    subprocess.run(["cp", "-rL", "--parents", *paths, checkout], cwd=CHECKOUT, check=True)
    shutil.copytree(kernel / "lib/modules", work / "files/modules", ignore_dangling_symlinks=True)
    mkfs = [find_program("mkfs.ext4", "e2fsprogs"), "-q", "-O", "^has_journal", "-d", "files"]
    subprocess.run([*mkfs, "files.ext4", "2G"], cwd=work, check=True, capture_output=True)


def _open_screen(errors):
    found = re.search(r'connected to screen "(.*)"', errors.read_text(errors="replace"))
    return found and os.open(found[1], os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)


def _emulate(work, seconds):
    bochs = (HOSTS / "bochs").resolve().parent / "usr"
    environment = os.environ | {
        "LTDL_LIBRARY_PATH": f"{bochs}/lib/x86_64-linux-gnu/bochs/plugins",
        "TERM": "vt100",
    }
    with open(work / "errors", "wb") as errors:
        process = subprocess.Popen(
            [HOSTS / "bochs/bochs-bin", "-q", "-f", "bochsrc"],
            cwd=work,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            preexec_fn=linux.die_with_parent,
        )
    screen, deadline = None, time.monotonic() + seconds
    # Its screen is a terminal that it makes, and it halts if nobody reads that.
    while process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.05)
        screen = screen or _open_screen(work / "errors")
        with contextlib.suppress(OSError):
            while screen and os.read(screen, 65536):
                pass
    process.kill()
    process.wait()
    if screen:
        os.close(screen)


def run(command, cpu, kernel, state=None, seconds=3000):
    """Like tools/lab with these options. Gives the status and all of the output."""
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="intel-lab.") as name:
        work = Path(name)
        state = state or work / "state.xfs"
        open_state_disk(state).close()
        (work / "state").symlink_to(state)
        (work / "system").symlink_to((HOSTS / "system/root.ext4").resolve())
        _make_cd(work, kernel / "kernel", command)
        _make_files_disk(work, kernel / "kernel")
        bochs = (HOSTS / "bochs").resolve().parent / "usr"
        (work / "bochsrc").write_text(SETTINGS.format(cpu=cpu, bochs=bochs))
        _emulate(work, seconds)
        said = {
            path.name: path.read_text(errors="replace")
            for path in map(work.joinpath, ("errors", "bochs.log", "output", "console"))
            if path.exists()
        }
    status = re.search(r"The command's status is (\d+)", said.get("console", ""))
    if not status:
        said["bochs.log"] = said.get("bochs.log", "")[-500:]
        raise RuntimeError("\n".join(["Bochs stopped early:", *said.values()]))
    refusals = set(re.findall(r"(?:VMFAIL|VMENTER FAIL).*\n", said["bochs.log"]))
    return int(status[1]), said.get("output", "") + "".join(refusals)
