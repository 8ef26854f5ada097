# shellcheck shell=bash disable=SC2034 # build-image sources this
packages=(nodejs python3 python3-numpy python3-pandas sudo)

options=()
for unused in /usr/share/{doc,info,man,locale}'/*'; do
	options+=(--dpkgopt="path-exclude=$unused")
done
