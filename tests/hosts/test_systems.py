"""The README's first commands, as they stand there, in bare systems with newer tools and libc."""

import os
import re
import subprocess
import tempfile

import pytest
from labkit.common import CHECKOUT

COMMANDS = re.search(r"```sh\n(.*?)```", (CHECKOUT / "README.md").read_text(), re.S)[1]
SCRIPT = f"""
cd /root/sandboxer
mkdir -p ~/.local/state/sandboxer && echo 'offline = yes' >~/.local/state/sandboxer/sandboxer.conf
export CI=true
{COMMANDS}
echo "status $?"
build/bin/sbx down
ldd --version
tail -n 40 ~/.local/state/sandboxer/*.log
"""


@pytest.mark.parametrize("suite", ["trixie", "sid"])
def test_the_readme_works_from_a_bare_system(suite):
    tools = CHECKOUT / "tests/install"
    with tempfile.TemporaryDirectory(dir="/var/tmp") as roots:
        for name in ("bare", "checkout"):
            environment = os.environ | {"SUITE": suite}
            subprocess.run([tools / "make-root", roots, name], env=environment, check=True)
        command = [tools / "enter", f"{roots}/checkout", "bash", "-c", SCRIPT]
        said = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, timeout=3000
        ).stdout
    print(said[-5000:])
    assert "Hello from Linux" in said and "\nHELLO\nstatus 7\n" in said
