/* What the agent does with the machine's drives, once the root is mounted. Failures are logged. */
#pragma once

/* An image is as small as its files allow, and its disk as large as the user chose. */
void drives_grow_root(void);
/* Mounts the kit's drive of kernel modules, if there is one, and has the kernel load from it. */
void drives_mount_modules(void);
