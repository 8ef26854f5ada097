#pragma once

/* Into an empty file: a reflink where the filesystem has them, else a sparse copy. -1 with errno.
 */
int clone_file(int from_fd, int to_fd);
