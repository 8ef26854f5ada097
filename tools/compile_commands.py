"""Print a compilation database: compile_commands.py 'CC FLAGS' FILE..."""

import json
import os
import sys

command, *sources = sys.argv[1:]
entries = [
    {"directory": os.getcwd(), "file": source, "command": f"{command} -c {source}"}
    for source in sources
]
print(json.dumps(entries, indent=1))
