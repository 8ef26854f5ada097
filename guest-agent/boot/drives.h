/* What the agent does with the machine's drives, once the root is mounted. Failures are logged. */
#pragma once

/* An image is as small as its files allow, and its disk as large as the user chose. */
void drives_grow(const char *device_path, const char *mounted_on);
/* Mounts the kit's drive of kernel modules, if there is one, and has the kernel load from it. */
void drives_mount_modules(void);
