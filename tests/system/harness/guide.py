"""Follows a page of the manual, as a reader who pastes each block into one shell would."""

import os
import re
import subprocess
import sys

from clients.monitor import BUILD

PARTS = re.compile(r"^```(\w*)\n(.*?)^```$|^## ([^\n]*)", re.M | re.S)
END_OF_BLOCK = "<end of block>\n"


class Guide:
    """Blocks of sh and python are run. A block of text is all that the one before it prints."""

    def __init__(self, page, daemon, folder):
        self.parts = PARTS.findall((BUILD.parent / "docs" / page).read_text())
        self.folder = folder
        self.environment = daemon.environment | {
            "HOME": str(folder),
            "PATH": f"{BUILD}/bin:{os.environ['PATH']}",
            "PYTHONPATH": str(BUILD / "tests/sdk-python"),
            "no_proxy": "*",
        }

    def follow(self, until=None):
        """Goes on from where it stopped, in a new shell, up to that heading or to the end."""
        commands, promised = [], {}
        while self.parts and self.parts[0][2] != until:
            language, text, heading = self.parts.pop(0)
            if language == "text":
                promised[len(commands) - 1] = text
            elif language == "python":
                commands.append(f"{sys.executable} - <<'PYTHON'\n{text}PYTHON\n")
            elif not heading:
                assert language == "sh", f"cannot run a block of {language!r}"
                commands.append(text)
        assert commands and bool(self.parts) == bool(until)
        script = f"printf '{END_OF_BLOCK}'\n".join(commands)
        printed = self.run("bash", "-euo", "pipefail", "-c", script).split(END_OF_BLOCK)
        assert {block: printed[block] for block in promised} == promised

    def run(self, *argv):
        result = subprocess.run(
            argv,
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout
