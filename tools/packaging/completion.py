"""completion.py PROGRAM bash|zsh: prints a completion script, made from the program's own help.

It completes no sandbox's name, since asking for those could start a daemon.
"""

import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from help_text import Help, Option, read_help, verbs_of

PATH_VALUES = ("FILE", "DIR", "PATH")

BASH = """\
{function}() {{
	local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}}
	local flags='' valued='' verbs='' earlier
	case {selector} in
{cases}
	esac
	COMPREPLY=()
	[[ " $valued " != *" $before "* ]] || return 0
	for earlier in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
		[[ $earlier != -- ]] || return 0
		[[ " $verbs " != *" $earlier "* ]] || verbs=''
	done
	[[ $word != -* ]] || verbs=$flags
	mapfile -t COMPREPLY < <(compgen -W "$verbs" -- "$word")
}}
complete -o default -F {function} {name}"""

ZSH_COMMANDS = """\
if ((CURRENT == 2)) || [[ $CURRENT:$words[2] == 3:help ]]; then
	local -a names=(
{names}
	)
	_describe command names
	return
fi
shift words
((CURRENT--))
case $words[1] in
{cases}
esac"""


def bash_case(pattern: str, page: Help, verbs: list[str]) -> str:
    flags = [flag for option in page.options for flag in option.flags]
    valued = [flag for option in page.options if option.value for flag in option.flags]
    lists = {"flags": flags, "valued": valued, "verbs": verbs}
    return f"\t{pattern}) " + " ".join(f"{k}='{' '.join(v)}'" for k, v in lists.items()) + " ;;"


def bash(name: str, top: Help, commands: dict[str, Help]) -> str:
    cases = [bash_case(f"*:{word}", page, verbs_of(page)) for word, page in commands.items()]
    cases.insert(0, bash_case("1:*|2:help" if commands else "*", top, list(commands)))
    return BASH.format(
        function="_" + name.replace("-", "_"),
        selector='"$COMP_CWORD:${COMP_WORDS[1]}"',
        cases="\n".join(cases),
        name=name,
    )


def zsh_specs(option: Option) -> Iterator[str]:
    text = re.sub(r"([][:\\])", r"\\\1", option.text)
    value = ""
    if option.value:
        action = "_files" if option.value in PATH_VALUES else " "
        value = ":" + option.value.replace(":", r"\:") + f":{action}"
    for flag in option.flags:
        yield f"*{flag}[{text}]{value}"


def zsh_arguments(page: Help) -> str:
    specs = [spec for option in page.options for spec in zsh_specs(option)]
    if verbs := verbs_of(page):
        specs.append(f"1:verb:({' '.join(verbs)})")
    return " \\\n\t\t".join(["_arguments -S", *map(shlex.quote, [*specs, "*:file:_files"])])


def zsh(name: str, top: Help, commands: dict[str, Help]) -> str:
    body = zsh_arguments(top)
    if commands:
        body = ZSH_COMMANDS.format(
            names="\n".join("\t\t" + shlex.quote(f"{k}:{v}") for k, v in top.commands.items()),
            cases="\n".join(f"{k})\n\t{zsh_arguments(v)} ;;" for k, v in commands.items()),
        )
    return f"#compdef {name}\n{body}"


def main(program: Path, shell: str) -> None:
    top = read_help(program)
    commands = {name: read_help(program, name) for name in top.commands}
    print({"bash": bash, "zsh": zsh}[shell](program.name, top, commands))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
