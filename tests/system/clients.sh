# shellcheck shell=bash disable=SC2034,SC2154 # build-image sources this
# Real clients for the tests of sbx-egress, on Debian 13 for the sake of its Python 3.13.
sources=$(sed -nE "s/ $suite main$/ trixie main/p" <<<"$sources" | sed -n 1p)
suite=trixie
packages=(curl git python3 nodejs sudo ca-certificates)

options=(--keyring=/usr/share/keyrings/debian-archive-keyring.gpg)
leave_out_manuals

# As their makers ship them, with roots of their own: Debian's builds use the system's store.
python3 -m pip install --quiet --root-user-action=ignore --no-compile --only-binary=:all: \
	--python-version 3.13 --target "$files/usr/local/lib/python3.13/dist-packages" \
	pip==24.3.1 requests==2.32.3 'httpx[http2]==0.28.1' websockets==14.1 grpcio==1.68.1
mkdir -p "$files/opt/npm"
tar -xf "$work/$(cd "$work" && npm pack --silent npm@10.9.2)" -C "$files/opt/npm" --strip-components=1
options+=(--customize-hook="chroot \"\$1\" python3 -m compileall -q /usr/local/lib/python3.13")
