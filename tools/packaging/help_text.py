"""Reads a program's --help, from which the manual pages and the completions are made."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

OPTION = re.compile(r" +((?:-\w, )?--[\w-]+(?:, --[\w-]+)*)(?: ([A-Z][^ ]*))?(?: +(.*))?")
COMMAND = re.compile(r"  ([a-z][\w-]*) +([A-Z].*)")


@dataclass
class Option:
    flags: list[str]
    value: str | None
    text: str


@dataclass
class Help:
    usages: list[str]
    blocks: list[str | list[Option]]  # paragraphs and tables, in their order
    commands: dict[str, str]  # with their summaries

    @property
    def options(self) -> list[Option]:
        return [option for block in self.blocks if isinstance(block, list) for option in block]


def output_of(program: Path, *arguments: str) -> str:
    return subprocess.run(
        [program, *arguments], stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def _parse_usages(text: str, name: str) -> list[str]:
    words = " ".join(text.removeprefix("Usage:").split())
    return re.split(rf" (?={re.escape(name)} )", words)


def _parse_options(lines: list[str]) -> list[Option]:
    options: list[Option] = []
    for line in lines:
        # A line that goes on with an option's text is indented further, and may name a flag too.
        if not line.startswith(" " * 8) and (found := OPTION.fullmatch(line.rstrip())):
            options.append(Option(found[1].split(", "), found[2], found[3] or ""))
        else:
            options[-1].text = f"{options[-1].text} {line.strip()}".strip()
    return options


def read_help(program: Path, *command: str) -> Help:
    usage, *paragraphs = output_of(program, *command, "--help").rstrip().split("\n\n")
    result = Help(_parse_usages(usage, program.name), [], {})
    for paragraph in paragraphs:
        lines = paragraph.splitlines()
        if OPTION.fullmatch(lines[0].rstrip()):
            result.blocks.append(_parse_options(lines))
        elif COMMAND.fullmatch(lines[0]):
            result.commands |= {m[1]: m[2] for m in map(COMMAND.fullmatch, lines) if m}
        else:
            result.blocks.append(" ".join(paragraph.split()))
    return result


def without_lead(form: str) -> str:
    """Less what stands before a verb that may be left out, as in "ID [ls"."""
    return form.strip().removeprefix("ID [").removeprefix("[")


def verbs_of(command: Help) -> list[str]:
    """The words that may come first in "sbx image [OPTIONS] import NAME FILE | ls | ..."."""
    forms = command.usages[0].partition("[OPTIONS]")[2].split(" | ")
    firsts = [form.split()[0] for form in map(without_lead, forms) if form]
    return [verb for first in firsts if first[0].islower() for verb in first.split("|")]
