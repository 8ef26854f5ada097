/* The first two fill an empty file. All give -1 with errno. */
#pragma once

#include <stdint.h>

/* Holes stay holes, or leave what a file of the same size has there. */
int copy_file(int from_fd, int to_fd);
/* A reflink where the filesystem has them, else a copy. */
int clone_file(int from_fd, int to_fd);

/* Only as a reflink, over what is at the same place. Holes become holes. */
int clone_range(int from_fd, int to_fd, uint64_t offset, uint64_t len);
