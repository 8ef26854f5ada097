/*
 * The system calls that each thread may make; anything else ends the process. The filters are
 * compiled from these tables at build time, and --describe prints them.
 */
#pragma once

#include <linux/filter.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

enum thread_role {
	/* The first thread, until the guest is about to run. It may do all that the others may. */
	ROLE_SETUP,
	ROLE_CONTROL,
	ROLE_IO,
	ROLE_VCPU,
	ROLE_COUNT,
};

enum {
	SETUP = 1 << ROLE_SETUP,
	CONTROL = 1 << ROLE_CONTROL | SETUP,
	IO = 1 << ROLE_IO | SETUP,
	VCPU = 1 << ROLE_VCPU | SETUP,
	EVERY = CONTROL | IO | VCPU,
};

struct policy_rule {
	unsigned roles;
	int number;
	const char *name;
	/* Where condition is not NULL: (argument & mask) == value. */
	const char *condition;
	unsigned argument;
	uint64_t mask, value;
};

/* clang-format off */
#define CALL(who, call) { who, SYS_##call, .name = #call }
#define CALL_WITH(who, call, index, wanted) \
	{ who, SYS_##call, #call, #wanted, index, UINT32_MAX, wanted }
#define CALL_WITHOUT(who, call, index, bits) { who, SYS_##call, #call, "not " #bits, index, bits, 0 }
#define IOCTL(who, request) { who, SYS_ioctl, "ioctl", #request, 1, UINT32_MAX, request }
/* clang-format on */

extern const char *const role_names[ROLE_COUNT];
/* Each ends with a rule that has no name. */
extern const struct policy_rule policy_rules[], arch_policy_rules[];

/* Calls visit for each rule that applies to the role. */
void policy_walk(enum thread_role role,
		 void (*visit)(void *context, const struct policy_rule *rule), void *context);

/* Generated. */
extern const struct sock_fprog policy_filters[ROLE_COUNT];
/* The names of the system calls in the order of their numbers, each with a space after it. */
extern const char policy_call_names[];
