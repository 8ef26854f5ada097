/* The walls of a monitor's jail, by the names that flags and the APIs use. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/fields.h"

enum wall {
	WALL_SECCOMP = 1 << 0,
	WALL_UID = 1 << 1,
	WALL_NAMESPACES = 1 << 2,
	WALL_CGROUP = 1 << 3,
	WALL_LANDLOCK = 1 << 4,
	WALL_LIMITS = 1 << 5,
	WALLS_ALL = (1 << 6) - 1,
};

/* Adds those in a list such as "seccomp,uid". */
int walls_parse(const char *list, unsigned *walls, struct error *err);
/* The same form, for the caller to free. */
char *walls_format(unsigned walls);
json_t *walls_to_json(unsigned walls);

/* 0 if this kernel has no Landlock. */
int landlock_version(void);
