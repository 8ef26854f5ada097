# shellcheck shell=bash disable=SC2016,SC2034,SC2154 # build-image sources this
packages=(bash git curl wget ca-certificates sudo iproute2 procps less jq unzip xz-utils
	python3 python-is-python3 python3-pip python3-venv python3-ipykernel python3-zmq
	python3-numpy python3-pandas python3-matplotlib python3-pil python3-requests
	nodejs node-acorn node-typescript)

mkdir -p "$files/etc" "$files/usr/local/lib/sandboxer"
printf '[global]\nbreak-system-packages = true\n' >"$files/etc/pip.conf"
cp "$recipes"/interpreter/*.{py,cjs} "$files/usr/local/lib/sandboxer"
printf '#!/bin/sh\nexec /usr/bin/python3 /usr/local/lib/sandboxer/server.py "$@"\n' \
	>"$files/usr/local/lib/sandboxer/interpreter"
chmod 755 "$files/usr/local/lib/sandboxer/interpreter"

# Or the first plot would wait for a search of the fonts.
options=(--customize-hook='chroot "$1" env -i HOME=/root python3 -c "import matplotlib.font_manager"')
leave_out_manuals
# Debian's matplotlib brings these along, and nothing that runs needs them.
for unused in /usr/{include/boost,share/unicode}; do
	options+=(--dpkgopt="path-exclude=$unused/*")
done
