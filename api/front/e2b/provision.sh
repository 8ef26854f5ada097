# shellcheck shell=sh
# A step of a template's build, as root: it makes the user $1, and the tools that E2B's templates have.
has() { command -v "$1" >/dev/null; }

missing=
for pair in bash:bash sudo:sudo curl:curl git:git ss:iproute2 pgrep:procps; do
	has "${pair%:*}" || missing="$missing ${pair#*:}"
done
if [ -n "$missing" ]; then
	# shellcheck disable=SC2086 # it is a list
	if has apt-get; then
		apt-get update && DEBIAN_FRONTEND=noninteractive \
			apt-get install -y --no-install-recommends ca-certificates $missing
	elif has apk; then
		apk add --no-cache ca-certificates $missing
	else
		has dnf && dnf install -y $missing
	fi || echo "This template lacks$missing, which could not be installed" >&2
fi

set -e
mkdir -p /etc/profile.d /etc/sudoers.d
# shellcheck disable=SC2016 # a login shell expands it
echo 'PATH=${SANDBOXER_PATH:-$PATH}' >/etc/profile.d/00-sandboxer-path.sh
case $1 in *[!0-9]*) ;; *) exit ;; esac
if ! id "$1" >/dev/null 2>&1; then
	if has useradd; then
		useradd --create-home --shell "$(command -v bash || echo /bin/sh)" "$1"
	else
		adduser -D "$1"
	fi
fi
echo "$1 ALL=(ALL:ALL) NOPASSWD: ALL" >"/etc/sudoers.d/$1"
