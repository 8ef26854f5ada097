/* Runs at build time, and prints the policy's seccomp filters as C. */
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vmm/jail/policy.h"

#define CALL_NUMBERS 512

static void check(int result, const char *what)
{
	if (result < 0) {
		fprintf(stderr, "libseccomp refused %s: error %d\n", what, -result);
		exit(1);
	}
}

static void add_rule(void *filter, const struct policy_rule *rule)
{
	struct scmp_arg_cmp test = { rule->argument, SCMP_CMP_MASKED_EQ, rule->mask, rule->value };

	check(seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, rule->number, !!rule->condition,
				     &test),
	      rule->name);
}

static unsigned print_filter(enum thread_role role)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_TRAP); /* see refusal.c */
	int fd = memfd_create("filter", 0);
	struct sock_filter step;
	unsigned count = 0;

	check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS),
	      "the default");
	/* A search tree, since the kernel runs a new filter once for every call that there is. */
	check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), "a search tree");
	policy_walk(role, add_rule, filter);
	check(seccomp_export_bpf(filter, fd), "to export");
	seccomp_release(filter);

	printf("static struct sock_filter %s[] = {\n", role_names[role]);
	for (; pread(fd, &step, sizeof(step), count * sizeof(step)) == sizeof(step); count++)
		printf("\t{ %#x, %u, %u, %#x },\n", step.code, step.jt, step.jf, step.k);
	printf("};\n\n");
	close(fd);
	return count;
}

static void print_call_names(void)
{
	printf("const char policy_call_names[] =\n");
	for (int number = 0; number < CALL_NUMBERS; number++) {
		char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);

		printf("\t\"%s \"\n", name ?: "");
		free(name);
	}
	printf(";\n");
}

int main(void)
{
	unsigned lengths[ROLE_COUNT];

	/* What the kernel that builds can do says nothing about the one that runs. */
	check(seccomp_api_set(3), "the level that can kill a process");
	printf("#include \"vmm/jail/policy.h\"\n\n");
	for (unsigned role = 0; role < ROLE_COUNT; role++)
		lengths[role] = print_filter(role);
	printf("const struct sock_fprog policy_filters[ROLE_COUNT] = {\n");
	for (unsigned role = 0; role < ROLE_COUNT; role++)
		printf("\t{ %u, %s },\n", lengths[role], role_names[role]);
	printf("};\n");
	print_call_names();
	return fflush(stdout) != 0;
}
