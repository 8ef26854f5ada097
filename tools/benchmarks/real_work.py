"""Longer work in a new sandbox: compiling a source tree, and installing wheels."""

import subprocess
from functools import partial
from pathlib import Path

from clients.monitor import BUILD

from . import real_image
from .results import PAUSE, Row, rows_of, take_turns, timed
from .sbxd import Sbxd
from .subject import MEMORY_MIB, Subject

ARCHIVE = "/root/source.tar"
WORK = {
    "unpack a source tree and compile a part of it": f"""cd /root; tar xf {ARCHIVE}
        gcc -O2 -D_GNU_SOURCE -I. -c lib/base/[b-e]*.c""",
    "install two wheels from a local index": """pip install --quiet --no-compile --target /opt/a \
        --no-index --find-links /usr/share/python-wheels pip setuptools""",
}


def time_ours(daemon: Sbxd, source: bytes, script: str) -> float:
    sandbox = daemon.create(memoryMib=MEMORY_MIB, image=real_image.NAME)
    daemon.call("PUT", f"{sandbox}/files/content?path={ARCHIVE}", source)
    elapsed = timed(partial(daemon.sh, sandbox, script))
    daemon.call("DELETE", sandbox)
    return elapsed


def time_peer(peer: Subject, source: bytes, script: str) -> float:
    with peer.restore(peer.template) as vm:
        with vm.start() as session:
            session.write_file(ARCHIVE, source, 0o644)
        return timed(partial(vm.sh, script))


def measure(daemon: Sbxd, folder: Path, where: str, rounds: int) -> list[Row]:
    peers, rows = real_image.set_up(daemon, folder), []
    source = subprocess.check_output(["tar", "c", "lib", "vmm", "devices"], cwd=BUILD.parent)
    for name, steps in WORK.items():
        script = f"set -e; {steps}; sync"
        timers = {"sbxd": partial(time_ours, daemon, source, script)}
        rows.append(Row(f"{name}: the first time", "sbxd", where, "ms", [timers["sbxd"]()]))
        real_image.wait_until_quiet()
        timers |= {peer.name: partial(time_peer, peer, source, script) for peer in peers}
        rows += rows_of(name, where, "ms", take_turns(timers, rounds, PAUSE, warm_ups=0))
    return rows
