# shellcheck shell=bash disable=SC2034 # build-image sources this
packages=(gcc libc6-dev nodejs python3 python3-{numpy,pandas,pip,pip-whl,setuptools-whl} sudo)

options=()
for unused in /usr/share/{doc,info,man,locale}'/*'; do
	options+=(--dpkgopt="path-exclude=$unused")
done
