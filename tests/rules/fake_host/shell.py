"""The few commands that a fake guest has. A script is these, with ";" between them."""

import shlex
import string
from collections import defaultdict

EXIT_PANIC = 3


class Halt(Exception):
    def __init__(self, exit_code):
        self.exit_code = exit_code  # of the monitor


def run(guest, argv, env):
    """Gives the output and the exit code, which is None for one that waits for a signal."""
    if argv[0] != "sh":
        return run_one(guest, argv)
    output, code, variables = "", 0, defaultdict(str, guest.memory["env"] | env)
    for line in argv[2].split(";"):
        words = shlex.split(string.Template(line).safe_substitute(variables))
        text, code = run_one(guest, [word for word in words if not word.startswith(">")])
        if words[-1] == ">/proc/sysrq-trigger":
            raise Halt(EXIT_PANIC)
        if words[-1].startswith(">"):
            guest.files[words[-1][1:]] = text
        else:
            output += text
        if code != 0:
            break
    return output, code


def run_one(guest, argv):
    match argv:
        case ["echo", *words]:
            return " ".join(words) + "\n", 0
        case ["cat", *paths]:
            texts = [guest.files.get(path) for path in paths]
            return "".join(filter(None, texts)), int(None in texts)
        case ["seq", last]:
            return "".join(f"{each + 1}\n" for each in range(int(last))), 0
        case ["nproc"]:
            return f"{guest.memory['cpus']}\n", 0
        case ["hostname"]:
            return guest.memory["hostname"] + "\n", 0
        case ["env"]:
            return "".join(f"{name}={value}\n" for name, value in guest.memory["env"].items()), 0
        case ["sync"]:
            guest.sync()
            return "", 0
        case ["true"]:
            return "", 0
        case ["exit", code]:
            return "", int(code)
        case ["sleep", _]:
            return "", None
        case ["poweroff"]:
            raise Halt(0)
    return f"a fake guest has no {argv[0]}\n", 127
