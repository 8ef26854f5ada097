# shellcheck shell=bash disable=SC2016,SC2034 # build-image reads these, and mmdebstrap expands the hooks
# The root of a node's container image. DEBS is a folder with our packages.
leave_out_manuals
mapfile -t packages < <(
	echo tini
	for deb in "$DEBS"/*.deb; do dpkg-deb --field "$deb" Depends; done |
		tr , '\n' | awk '$1 && $1 !~ /^sandboxer/ { print $1 }'
)
options+=(
	--setup-hook='mkdir -p "$1/etc/sudoers.d" "$1/debs"'
	--customize-hook="sync-in $(printf %q "$DEBS") /debs"
	--customize-hook='chroot "$1" sh -c "dpkg --install /debs/*.deb"'
	--customize-hook='chroot "$1" sh -c "rm -r /debs /etc/sudoers.d && userdel --remove user"'
)
