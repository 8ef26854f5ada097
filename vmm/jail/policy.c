#include "vmm/jail/policy.h"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <linux/io_uring.h>
#include <linux/kvm.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "lib/base/macros.h"
#include "vmm/memory/pagemap.h"
#include "vmm/memory/pre_fault.h"

/* Of Linux 6.13, which older headers lack. */
#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#endif

const char *const role_names[ROLE_COUNT] = { "setup", "control", "io", "vcpu" };

const struct policy_rule policy_rules[] = {
	/* Locks, the allocator, the log, and the way out. */
	CALL(EVERY, futex),
	CALL(EVERY, brk),
	CALL_WITHOUT(EVERY, mmap, 2, PROT_EXEC),
	CALL(EVERY, mremap),
	CALL(EVERY, munmap),
	CALL_WITH(EVERY, madvise, 2, MADV_DONTNEED),
	CALL(EVERY, clock_gettime),
	CALL(EVERY, getrandom),
	CALL(EVERY, rt_sigprocmask), /* around glibc's getrandom, from 2.41 on */
	CALL(EVERY, write),
	CALL(EVERY, close),
	CALL(EVERY, rt_sigreturn),
	CALL(EVERY, restart_syscall),
	CALL(EVERY, exit_group),

	CALL(IO, io_uring_enter),
	CALL_WITH(IO, io_uring_register, 1, IORING_REGISTER_FILES_UPDATE),
	CALL(IO, sched_yield),
	CALL(IO, ppoll),
	CALL(IO, readv),
	CALL(IO, writev),
	CALL(IO, recvfrom),
	CALL(IO, shutdown),
	/* No mode that reserves space, which KEEP_SIZE would do even past the file size limit. */
	CALL_WITH(IO, fallocate, 1, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE),
	CALL(IO | VCPU | CONTROL, epoll_ctl),
	CALL(IO | CONTROL, accept4),
	CALL(IO | CONTROL, recvmsg),
	CALL(IO | CONTROL, sendmsg),

	IOCTL(VCPU, KVM_RUN),
	IOCTL(VCPU, KVM_IOEVENTFD),
	IOCTL(VCPU, KVM_SET_GSI_ROUTING),
	IOCTL(VCPU, TUNSETOFFLOAD),

	/* Pausing, writing snapshots, and changing a disk. */
	CALL(CONTROL, read),
	CALL(CONTROL, pread64),
	CALL(CONTROL, pwrite64),
	CALL(CONTROL, lseek),
	CALL(CONTROL, fstat),
	CALL(CONTROL, newfstatat),
	CALL(CONTROL, fdatasync),
	CALL_WITH(CONTROL, fcntl, 1, F_GETFL),
	CALL_WITH(CONTROL, fcntl, 1, F_SETFL),
	CALL(CONTROL, getpid),
	CALL_WITH(CONTROL, tgkill, 2, SIGUSR1),
	IOCTL(CONTROL, PAGEMAP_SCAN_REQUEST),
	IOCTL(CONTROL, KVM_CHECK_EXTENSION),
	IOCTL(CONTROL, KVM_GET_MP_STATE),
	IOCTL(CONTROL, KVM_GET_STATS_FD),

	CALL(SETUP, clone),
	CALL(SETUP, clone3),
	CALL(SETUP, exit),
	CALL(SETUP, rseq),
	CALL(SETUP, set_robust_list),
	CALL(SETUP, rt_sigaction),
	CALL(SETUP, sched_getaffinity),
	CALL(SETUP, sched_setaffinity),
	CALL_WITHOUT(SETUP, mprotect, 2, PROT_EXEC),
	CALL_WITH(SETUP, prctl, 0, PR_SET_NAME),
	CALL_WITH(SETUP, madvise, 2, MADV_POPULATE_READ),
	CALL_WITH(SETUP, madvise, 2, MADV_POPULATE_WRITE),
	CALL_WITH(SETUP, madvise, 2, MADV_DONTDUMP),
	CALL_WITH(SETUP, madvise, 2, MADV_HUGEPAGE),
	CALL_WITH(SETUP, madvise, 2, MADV_GUARD_INSTALL), /* for a stack, from glibc 2.42 on */
	CALL(SETUP, prlimit64),
	CALL(SETUP, seccomp),
	CALL(SETUP, eventfd2),
	CALL(SETUP, epoll_create1),
	CALL(SETUP, io_uring_setup),
	CALL(SETUP, io_uring_register),
	CALL(SETUP, getsockopt),
	CALL(SETUP, statx),
	CALL(SETUP, timerfd_create),
	CALL(SETUP, timerfd_settime),
	IOCTL(SETUP, TUNGETIFF),
	IOCTL(SETUP, TUNSETVNETHDRSZ),
	IOCTL(SETUP, KVM_CREATE_VM),
	IOCTL(SETUP, KVM_CREATE_VCPU),
	IOCTL(SETUP, KVM_GET_VCPU_MMAP_SIZE),
	IOCTL(SETUP, KVM_SET_USER_MEMORY_REGION),
	IOCTL(SETUP, KVM_SET_MP_STATE),
	IOCTL(SETUP, KVM_IRQFD),
	IOCTL(SETUP, KVM_IRQ_LINE),
	IOCTL(SETUP, PRE_FAULT_REQUEST),
	{ 0 },
};

void policy_walk(enum thread_role role,
		 void (*visit)(void *context, const struct policy_rule *rule), void *context)
{
	const struct policy_rule *tables[] = { policy_rules, arch_policy_rules };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct policy_rule *rule = tables[i]; rule->name; rule++)
			if (rule->roles & 1u << role)
				visit(context, rule);
}
