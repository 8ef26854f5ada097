/* With kernel.io_uring_disabled=1, only root and one group may make a ring. */
#pragma once

#include <sys/types.h>

/* Gives 1 with that group, or 0 if the host names none: the number of groups that a monitor keeps.
 */
size_t io_uring_group(gid_t *group);
