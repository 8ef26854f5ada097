# shellcheck shell=bash disable=SC2016,SC2034,SC2154 # build-image sources this
packages=(docker.io docker-compose git curl sudo ca-certificates kmod iproute2 procps)
if [ "$suite" != bookworm ]; then
	packages+=(docker-cli docker-buildx)
fi

options=(--customize-hook='chroot "$1" usermod --append --groups docker user')
leave_out_manuals
