"""The hosts, each of which runs one command as root in the checkout, with Debian 13's programs."""

import os
import subprocess
from dataclasses import dataclass

import intel_lab
from intel_lab import CHECKOUT, HOSTS


@dataclass
class Host:
    cpu: str
    kernel: str  # a folder in build/hosts, or "usual"

    @property
    def boot_files(self):
        return CHECKOUT / "build" if self.kernel == "usual" else HOSTS / self.kernel

    def sh(self, script, state=None, status=0):
        actual, output = self.run(["bash", "-euc", script], state)
        print(output)
        assert actual == status
        return output

    def pytest(self, *tests):
        paths = " ".join(f"'tests/system/inside/{test}'" for test in tests)
        return self.sh(f"python3 -m pytest --hosts --durations=5 {paths}")

    def __str__(self):
        return f"{type(self).__name__}-{self.cpu}-{self.kernel}"


class Intel(Host):
    def run(self, command, state):
        return intel_lab.run(command, self.cpu, self.boot_files, state)


class Amd(Host):
    def run(self, command, state):
        lab = [CHECKOUT / "tools/lab", "--kernel", self.boot_files, "--root", HOSTS / "system/root"]
        lab += ["--cpu", f"{self.cpu},svm=on,npt=on,erms=off,fsrm=off"]
        lab += ["--state", state] if state else []
        result = subprocess.run(
            [*lab, "env", "PATH=/usr/sbin:/usr/bin", *command],
            env=os.environ | {"PATH": f"{HOSTS}/qemu:{os.environ['PATH']}"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=3000,
        )
        return result.returncode, result.stdout.decode(errors="replace")
