"""Takes the place of an interpreter, so that executed code is a shell script."""

RUNNER = b"""#!/bin/sh
receive() { read -r -n 8 size; head -c "$(expr "$size" + 0)"; }
say() { printf '%s\\n' "$*" >&3; }
call() { say "call {\\"operationId\\":\\"$1\\",\\"input\\":${2:-{\\}}}"; receive; }
letters() { head -c "$1" /dev/zero | tr '\\0' a; }
eval "$(receive)"
"""
