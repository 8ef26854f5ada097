#include "vmm/jail/refusal.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "lib/base/fdio.h"
#include "vmm/jail/policy.h"

static const char *name_of(int number)
{
	const char *name = policy_call_names;

	for (; number > 0 && *name; number--)
		name = strchr(name, ' ') + 1;
	return number ? "" : name;
}

static void on_refusal(int signal, siginfo_t *info, void *context)
{
	const mcontext_t *cpu = &((const ucontext_t *)context)->uc_mcontext;
#ifdef __x86_64__
	unsigned second = cpu->gregs[REG_RSI], third = cpu->gregs[REG_RDX];
#else
	unsigned second = cpu->regs[1], third = cpu->regs[2];
#endif
	const char *name = name_of(info->si_syscall);
	char line[256];

	/* Those two choose what an ioctl or a madvise does. */
	snprintf(line, sizeof(line),
		 "sbx-vmm: its jail refused the system call %.*s (number %d, with %#x and %#x as "
		 "its "
		 "second and third arguments); please report this\n",
		 (int)strcspn(name, " "), name, info->si_syscall, second, third);
	write_full(STDERR_FILENO, line, strlen(line));
	/* No filter allows it, and with SIGSYS blocked, as it is in here, the kernel kills. */
	syscall(SYS_getppid);
	_exit(1);
}

void refusal_report_and_die_from_now_on(void)
{
	struct sigaction action = { .sa_sigaction = on_refusal, .sa_flags = SA_SIGINFO };

	sigfillset(&action.sa_mask);
	sigaction(SIGSYS, &action, NULL);
}
