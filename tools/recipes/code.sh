# shellcheck shell=bash disable=SC2034 # build-image sources this
packages=(nodejs python3 sudo ca-certificates)

options=()
for unused in /usr/share/{doc,info,man,locale}'/*'; do
	options+=(--dpkgopt="path-exclude=$unused")
done
options+=(--dpkgopt='path-include=/usr/share/doc/*/copyright')
