#include "tools/cli/local/root_access.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/home/home.h"
#include "tools/cli/local/subprocess.h"

static bool is_ours_or_absent(int home_fd, const char *name)
{
	return faccessat(home_fd, name, R_OK | W_OK, 0) == 0 || errno == ENOENT;
}

/* Without subordinate ids the kernel forbids setgroups, which virtiofsd calls. */
char **root_access_add_namespace(char **argv)
{
	*argv++ = "unshare";
	*argv++ = "--map-auto";
	*argv++ = "--map-root-user";
	return argv;
}

bool root_access_can_be_spared(int home_fd)
{
	char *argv[6] = { 0 }, **end = root_access_add_namespace(argv);

	/* Some systems let a user make the namespace, and give no rights in it. */
	*end++ = "--mount";
	*end = "true";
	return is_ours_or_absent(home_fd, HOME_LAB_DISK) && is_ours_or_absent(home_fd, HOME_LOCK) &&
	       subprocess_succeeds(argv, HIDE_ERRORS);
}

int root_access_explain(const char *sudo_command, bool emulate, struct error *err)
{
	const char *service =
		access(SERVICE_HOME, F_OK) < 0
			? ""
			: "\n  To use this machine's service: join the group " SERVICE_ACCOUNT
			  ", and log in again";

	if (emulate)
		return error_set(
			err, 0,
			"could not start the emulated host as root.\n"
			"  With root: %s --emulate\n"
			"  Without, 'sbx up --emulate' needs user namespaces, newuidmap (the "
			"package uidmap),\n  a range for you in /etc/subuid and /etc/subgid, "
			"and a state folder that root has not used%s",
			sudo_command, service);
	return error_set(err, 0,
			 "could not start the daemon as root, which it needs for /dev/kvm, TAPs, "
			 "nftables and cgroups.\n"
			 "  With root: %s\n"
			 "  Without: 'sbx up --emulate', which is some 20 times slower%s",
			 sudo_command, service);
}
