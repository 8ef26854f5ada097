"""check_links.py PAGE...: fails if a Markdown page links to a file or a heading that is missing."""

import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

FENCED = re.compile(r"^```.*?^```", re.M | re.S)
CODE = re.compile(r"`[^`\n]*`")
HEADING = re.compile(r"^#+ (.*)", re.M)
LOCAL_LINK = re.compile(r"\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)")


def prose(page: Path) -> str:
    """Code blocks give way to empty lines, which keeps the lines' numbers."""
    return FENCED.sub(lambda block: "\n" * block[0].count("\n"), page.read_text())


@cache
def anchors(page: Path) -> set[str]:
    """As GitHub derives them from the headings."""
    headings = HEADING.findall(prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def faults(page: Path) -> Iterator[str]:
    for number, line in enumerate(prose(page).splitlines(), 1):
        for path, anchor in LOCAL_LINK.findall(CODE.sub("", line)):
            target = page.parent / (path or page.name)
            if not target.exists():
                yield f"{page}:{number}: there is no file {path}"
            elif anchor and target.suffix == ".md" and anchor not in anchors(target):
                yield f"{page}:{number}: {target.name} has no heading #{anchor}"


if __name__ == "__main__":
    found = [fault for name in sys.argv[1:] for fault in faults(Path(name))]
    sys.exit("\n".join(found) or None)
