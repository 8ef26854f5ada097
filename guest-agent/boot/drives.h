/* What the agent does with the machine's drives, once the root is mounted. */
#pragma once

#include "guest-agent/base/worker.h"

#define ROOT_DEVICE "/dev/vda"

/* An image is as small as its files allow, and its disk as large as the user chose. */
int drives_grow(const char *device_path, const char *mounted_on, struct error *err);
/* The kernel hears of a new size by an interrupt, which a request may overtake. */
int drives_await_size(const char *device_path, int64_t size, struct error *err);
/* The task for a guest that has been restored with a larger disk. */
int drives_grow_root(struct worker *worker, struct error *err);
/* Mounts the kit's drive of kernel modules, if there is one, and has the kernel load from it. */
void drives_mount_modules(void);
