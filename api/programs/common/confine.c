#include "api/programs/common/confine.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/landlock.h>
#include <linux/netlink.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "lib/base/cleanup.h"
#include "lib/home/home.h"
#include "lib/proto/walls.h"

#define SOCKET_TYPE_MASK 0xf

static int lower_limits(enum confinement kind)
{
	static const struct {
		int resource;
		rlim_t most;
		bool is_for_servers;
	} limits[] = { { RLIMIT_AS, 512 * MIB, false },
		       { RLIMIT_CPU, 60, false },
		       { RLIMIT_NOFILE, 64, false },
		       { RLIMIT_FSIZE, 0, false },
		       { RLIMIT_CORE, 0, true } };

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		struct rlimit limit;

		if (kind == CONFINE_SERVER && !limits[i].is_for_servers)
			continue;
		if (getrlimit(limits[i].resource, &limit) < 0)
			return -1;
		limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, limits[i].most);
		if (setrlimit(limits[i].resource, &limit) < 0)
			return -1;
	}
	return 0;
}

/* The daemon's user can read the database and its keys, which are in none of these places. */
static int hide_files(enum confinement kind)
{
	/* A rule is for a file and not for its name, and these are replaced by renaming. */
	autofree char *resolver =
		kind == CONFINE_SERVER ? realpath("/etc/resolv.conf", NULL) : NULL;
	const char *const readable[] = { "/usr",
					 "/lib",
					 "/etc/ssl",
					 "/etc/pki",
					 "/etc/ca-certificates",
					 "/etc/crypto-policies",
					 "/etc/ld.so.cache",
					 "/etc/resolv.conf",
					 "/etc/hosts",
					 "/etc/host.conf",
					 "/etc/gai.conf",
					 "/etc/nsswitch.conf",
					 "/dev/urandom",
					 kind == CONFINE_SERVER ? "/etc" : "",
					 resolver ? dirname(resolver) : "",
					 nonempty_variable("SSL_CERT_FILE") ?: "" };
	struct landlock_ruleset_attr handled = { .handled_access_fs = LANDLOCK_ACCESS_FS_READ_FILE |
								      LANDLOCK_ACCESS_FS_READ_DIR };

	if (!landlock_version())
		return 0;

	autoclose int rules = syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);

	for (size_t i = 0; rules >= 0 && i < ARRAY_SIZE(readable); i++) {
		autoclose int fd = open(readable[i], O_PATH | O_CLOEXEC);
		struct landlock_path_beneath_attr rule = { LANDLOCK_ACCESS_FS_READ_FILE, fd };

		if (fd >= 0 &&
		    syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
			return -1;
	}
	return rules < 0 ? -1 : syscall(SYS_landlock_restrict_self, rules, 0);
}

static int add_rules(scmp_filter_ctx filter, enum confinement kind)
{
	static const int of_servers[] = {
		SCMP_SYS(accept4),     SCMP_SYS(epoll_ctl),    SCMP_SYS(epoll_wait),
		SCMP_SYS(epoll_pwait), SCMP_SYS(epoll_pwait2), SCMP_SYS(splice),
		SCMP_SYS(sysinfo),
	};
	bool uses_network = kind != CONFINE_OFFLINE;
	static const int unconditional[] = {
		SCMP_SYS(read),		SCMP_SYS(readv),
		SCMP_SYS(pread64),	SCMP_SYS(write),
		SCMP_SYS(writev),	SCMP_SYS(lseek),
		SCMP_SYS(close),	SCMP_SYS(fstat),
		SCMP_SYS(newfstatat),	SCMP_SYS(brk),
		SCMP_SYS(mmap),		SCMP_SYS(munmap),
		SCMP_SYS(mremap),	SCMP_SYS(mprotect),
		SCMP_SYS(madvise),	SCMP_SYS(futex),
		SCMP_SYS(rseq),		SCMP_SYS(set_robust_list),
		SCMP_SYS(getrandom),	SCMP_SYS(clock_gettime),
		SCMP_SYS(gettimeofday), SCMP_SYS(getpid),
		SCMP_SYS(gettid),	SCMP_SYS(getuid),
		SCMP_SYS(geteuid),	SCMP_SYS(getgid),
		SCMP_SYS(getegid),	SCMP_SYS(uname),
		SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask),
		SCMP_SYS(rt_sigreturn), SCMP_SYS(restart_syscall),
		SCMP_SYS(exit),		SCMP_SYS(exit_group),
		SCMP_SYS(poll),		SCMP_SYS(ppoll),
		SCMP_SYS(select),	SCMP_SYS(pselect6),
		SCMP_SYS(pipe2),	SCMP_SYS(eventfd2),
		SCMP_SYS(connect),	SCMP_SYS(bind),
		SCMP_SYS(shutdown),	SCMP_SYS(getsockname),
		SCMP_SYS(getpeername),	SCMP_SYS(getsockopt),
		SCMP_SYS(setsockopt),	SCMP_SYS(sendto),
		SCMP_SYS(sendmsg),	SCMP_SYS(sendmmsg),
		SCMP_SYS(recvfrom),	SCMP_SYS(recvmsg),
	};
	const struct {
		int call;
		bool is_wanted;
		struct scmp_arg_cmp only_if;
	} conditional[] = {
		{ SCMP_SYS(openat), true,
		  SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY) },
		{ SCMP_SYS(fcntl), true, SCMP_A1(SCMP_CMP_LE, F_SETFL) },
		{ SCMP_SYS(ioctl), true, SCMP_A1(SCMP_CMP_EQ, FIONREAD) },
		{ SCMP_SYS(tgkill), true, SCMP_A0(SCMP_CMP_EQ, getpid()) }, /* abort */
		{ SCMP_SYS(clone), uses_network,
		  SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD) },
		{ SCMP_SYS(socket), uses_network, SCMP_A0(SCMP_CMP_EQ, AF_INET) },
		{ SCMP_SYS(socket), uses_network, SCMP_A0(SCMP_CMP_EQ, AF_INET6) },
		/* To list the machine's own addresses. */
		{ SCMP_SYS(socket), uses_network, SCMP_A0(SCMP_CMP_EQ, AF_NETLINK) },
		/* Unlike one for datagrams, such a pair can be connected to nothing else. */
		{ SCMP_SYS(socketpair), uses_network,
		  SCMP_A1(SCMP_CMP_MASKED_EQ, SOCKET_TYPE_MASK, SOCK_STREAM) },
	};
	/* Its flags are out of a filter's sight. With this answer, glibc uses clone. */
	int status = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);

	for (size_t i = 0; !status && i < ARRAY_SIZE(unconditional); i++)
		status = seccomp_rule_add(filter, SCMP_ACT_ALLOW, unconditional[i], 0);
	for (size_t i = 0; !status && kind == CONFINE_SERVER && i < ARRAY_SIZE(of_servers); i++)
		status = seccomp_rule_add(filter, SCMP_ACT_ALLOW, of_servers[i], 0);
	for (size_t i = 0; !status && i < ARRAY_SIZE(conditional); i++)
		if (conditional[i].is_wanted)
			status = seccomp_rule_add(filter, SCMP_ACT_ALLOW, conditional[i].call, 1,
						  conditional[i].only_if);
	return status;
}

int confine_program(enum confinement kind, struct error *err)
{
	/* Other programs have its user, and must not read its memory. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ||
	    hide_files(kind) < 0 || lower_limits(kind) < 0)
		return error_set(err, errno, "confine the program");

	/* Other calls fail rather than kill: libraries probe for what they can do without. */
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int status = filter ? add_rules(filter, kind) ?: seccomp_load(filter) : -ENOMEM;

	seccomp_release(filter);
	return status ? error_set(err, -status, "install the program's system call filter") : 0;
}
