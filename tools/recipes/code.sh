# shellcheck shell=bash disable=SC2034 # build-image sources this
packages=(nodejs python3 sudo ca-certificates)
leave_out_manuals
