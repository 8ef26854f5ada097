# shellcheck shell=bash disable=SC2016,SC2034,SC2154 # build-image sources this
packages=(docker.io docker-compose git curl sudo ca-certificates kmod iproute2 procps)
if [ "$suite" != bookworm ]; then
	packages+=(docker-cli docker-buildx)
else
	# Debian 12's Compose is no plugin, so "docker compose" would be unknown.
	mkdir -p "$files/usr/local/lib/docker/cli-plugins"
	cat >"$files/usr/local/lib/docker/cli-plugins/docker-compose" <<-'END'
		#!/bin/sh
		[ "$1" = docker-cli-plugin-metadata ] || { shift && exec /usr/bin/docker-compose "$@"; }
		echo '{"SchemaVersion": "0.1.0", "Vendor": "Debian", "ShortDescription": "Docker Compose"}'
	END
	chmod 755 "$files/usr/local/lib/docker/cli-plugins/docker-compose"
fi

options=(--customize-hook='chroot "$1" usermod --append --groups docker user')
leave_out_manuals
