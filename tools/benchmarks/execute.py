"""What an empty execute costs beyond starting its interpreter with 'sbx run'."""

from functools import partial

from clients.monitor import BUILD

from .results import PAUSE, Row, rows_of, take_turns, timed
from .sbxd import Sbxd

IMAGE = BUILD / "tests/code.tar"
INTERPRETERS = {"javascript": ("node", "-e", ""), "python": ("python3", "-c", "")}


def measure(daemon: Sbxd, where: str, rounds: int) -> list[Row]:
    sbx = daemon.sbx

    def timing(*arguments: str) -> partial[float]:
        return partial(timed, partial(sbx, *arguments))

    sbx("image", "import", "code", str(IMAGE))
    rows = []
    for language, command in INTERPRETERS.items():
        subjects = {
            "sbx execute": timing("execute", "--timeout=5m", f"--language={language}"),
            "sbx run": timing("run", "--image=code", "--memory=512M", "--", *command),
        }
        rows += rows_of(f"nothing, in {language}", where, "ms", take_turns(subjects, rounds, PAUSE))
    sbx("image", "rm", "code")
    return rows
