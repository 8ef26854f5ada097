#!/bin/sh
# Runs in a guest, with busybox's programs or GNU's. Arguments: a path, a glob for files' names, and a
# regular expression for their lines, which is empty to list the files themselves.
find -H "$1" \( -name .git -o -name node_modules -o -path /proc -o -path /sys \) ! -path "$1" -prune \
	-o -type f -name "$2" -print0 |
	if [ -n "$3" ]; then xargs -0 -r grep -HnIE -e "$3"; else tr '\0' '\n'; fi
