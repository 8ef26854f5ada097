# shellcheck shell=bash disable=SC2016,SC2034,SC2154 # build-image sources this
packages=(bash python3 git curl ca-certificates sudo openssh-server rsync ufw
	systemd systemd-sysv dbus kmod iproute2 iputils-ping procps less wget nano python-is-python3 vim-tiny jq unzip
	xz-utils gcc g++ make libc6-dev pkg-config python3-dev python3-pip python3-venv nodejs npm)

# A sandbox is its own environment, so pip may install into it.
mkdir -p "$files/etc"
printf '[global]\nbreak-system-packages = true\n' >"$files/etc/pip.conf"

# The image has no SSH host keys, so that no two sandboxes share them.
host_keys='[Service]\nExecStartPre=\nExecStartPre=/usr/bin/ssh-keygen -A\nExecStartPre=/usr/sbin/sshd -t\n'

# The agent's firewall holds until ufw is first used, so that no boot pays for starting ufw.
mkdir -p "$files/usr/local/sbin" "$files/etc/ufw" "$files/etc/ssh/sshd_config.d"
cat >"$files/usr/local/sbin/ufw" <<-'END'
	#!/bin/sh
	# At its first use, ufw takes over from the sandbox's own firewall: closed, except for SSH.
	if [ ! -e /etc/ufw/in-use ] && [ "$(id -u)" = 0 ]; then
		/usr/sbin/ufw allow 22/tcp >/dev/null && /usr/sbin/ufw --force enable >/dev/null || exit
		: >/etc/ufw/in-use
	fi
	exec /usr/sbin/ufw "$@"
END
cat >"$files/etc/ufw/after.init" <<-'END'
	#!/bin/sh
	# One of the two firewalls is up at any time.
	[ -x /run/sandboxer/firewall ] || exit 0
	case $1 in
	start) exec /run/sandboxer/firewall off ;;
	stop) exec /run/sandboxer/firewall on ;;
	esac
END
printf '%s no\n' PasswordAuthentication KbdInteractiveAuthentication \
	>"$files/etc/ssh/sshd_config.d/keys-only.conf"
chmod 755 "$files/usr/local/sbin/ufw" "$files/etc/ufw/after.init"

options=(
	--customize-hook='mkdir -p "$1/etc/systemd/system/ssh.service.d"'
	--customize-hook="printf '$host_keys' >\"\$1/etc/systemd/system/ssh.service.d/host-keys.conf\""
)
