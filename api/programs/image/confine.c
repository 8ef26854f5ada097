#include "api/programs/image/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OPEN_FILES_MAX 16
/* An entry can cost a block of content, one of attributes, an inode and a name. */
#define DISK_BYTES_PER_ENTRY (16 * KIB)
#define CPU_GRACE_SECONDS 5

/* Replaces glibc's, which uses newfstatat: allowing that would let paths be probed too. */
int fstat(int fd, struct stat *buf)
{
	return syscall(SYS_fstat, fd, buf);
}

static int lower_limit(int resource, rlim_t soft, rlim_t hard)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		return -1;
	limit.rlim_cur = MIN(limit.rlim_cur, soft);
	limit.rlim_max = MIN(limit.rlim_max, hard);
	return setrlimit(resource, &limit);
}

static int lower_limits(const struct options *options)
{
	rlim_t file_bytes =
		2 * options->max_bytes + options->max_entries * DISK_BYTES_PER_ENTRY + GIB;

	/* AddressSanitizer lives on terabytes of address space. */
#ifndef __SANITIZE_ADDRESS__
	if (lower_limit(RLIMIT_AS, ADDRESS_SPACE_MAX, ADDRESS_SPACE_MAX) < 0)
		return -1;
#endif
	if (lower_limit(RLIMIT_CPU, CPU_SECONDS_MAX, CPU_SECONDS_MAX + CPU_GRACE_SECONDS) < 0 ||
	    lower_limit(RLIMIT_FSIZE, file_bytes, file_bytes) < 0 ||
	    lower_limit(RLIMIT_NOFILE, OPEN_FILES_MAX, OPEN_FILES_MAX) < 0 ||
	    lower_limit(RLIMIT_NPROC, 0, 0) < 0)
		return -1;
	return lower_limit(RLIMIT_CORE, 0, 0);
}

static int add_rules(scmp_filter_ctx filter)
{
	/* Not fallocate, which can fill a disk past RLIMIT_FSIZE; libext2fs does without. */
	static const int unconditional[] = {
		SCMP_SYS(read),
		SCMP_SYS(pread64),
		SCMP_SYS(write),
		SCMP_SYS(pwrite64),
		SCMP_SYS(lseek),
		SCMP_SYS(fstat),
		SCMP_SYS(ftruncate),
		SCMP_SYS(fsync),
		SCMP_SYS(dup),
		SCMP_SYS(close),
		SCMP_SYS(poll),
		SCMP_SYS(ppoll),
		SCMP_SYS(brk),
		SCMP_SYS(munmap),
		SCMP_SYS(mremap),
		SCMP_SYS(futex),
		SCMP_SYS(getrandom),
		SCMP_SYS(clock_gettime),
		SCMP_SYS(getpid),
		SCMP_SYS(gettid),
		SCMP_SYS(rt_sigprocmask),
		SCMP_SYS(rt_sigreturn),
		SCMP_SYS(restart_syscall),
		SCMP_SYS(exit_group),
	};
	const struct {
		int call;
		struct scmp_arg_cmp only_if;
	} conditional[] = {
		{ SCMP_SYS(mmap), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0) },
		{ SCMP_SYS(mprotect), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0) },
		{ SCMP_SYS(madvise), SCMP_A2(SCMP_CMP_EQ, MADV_DONTNEED) },
		{ SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, FICLONE) },
		{ SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_GETFD) },
		{ SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_GETFL) },
		{ SCMP_SYS(tgkill), SCMP_A0(SCMP_CMP_EQ, getpid()) }, /* abort */
	};
	int status = 0;

	for (size_t i = 0; !status && i < ARRAY_SIZE(unconditional); i++)
		status = seccomp_rule_add(filter, SCMP_ACT_ALLOW, unconditional[i], 0);
	for (size_t i = 0; !status && i < ARRAY_SIZE(conditional); i++)
		status = seccomp_rule_add(filter, SCMP_ACT_ALLOW, conditional[i].call, 1,
					  conditional[i].only_if);
	return status;
}

int confine(const struct options *options, struct error *err)
{
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || lower_limits(options) < 0) {
		error_set(err, errno, "give up privileges");
		return error_remedy(err, "run where prctl and setrlimit are allowed");
	}
	/* Other calls fail rather than kill: libraries probe for things that they can do without.
	 */
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int status = filter ? add_rules(filter) : -ENOMEM;

	if (!status)
		status = seccomp_load(filter);
	seccomp_release(filter);
	if (!status)
		return 0;
	error_set(err, -status, "install the system call filter");
	return error_remedy(err, "use a kernel with seccomp");
}
