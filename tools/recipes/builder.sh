# shellcheck shell=bash disable=SC2034,SC2154 # build-image sources this
# What builds Dockerfiles. Debian 12's buildah knows no heredocs, so there it comes from Debian 13.
if [ "$suite" = bookworm ]; then
	sources=$(sed -nE "s/ $suite main$/ trixie main/p" <<<"$sources" | sed -n 1p)
	suite=trixie
fi
packages=(buildah crun netavark sudo ca-certificates)

options=(--keyring=/usr/share/keyrings/debian-archive-keyring.gpg)
leave_out_manuals
