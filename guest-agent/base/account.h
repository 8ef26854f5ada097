/* The image's users. An account's strings are never freed, so PID 1 asks only at its first start.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

#define GROUPS_MAX 256

struct account {
	const char *name; /* NULL for a number that /etc/passwd lacks */
	const char *home;
	uid_t uid;
	gid_t groups[GROUPS_MAX]; /* the primary one first */
	size_t group_count;
};

/* USER or USER:GROUP, as names or numbers. NULL is root. */
int account_find(const char *user_and_group, struct account *account, struct error *err);
int account_become(const struct account *account, struct error *err);
