/* Both fill an empty file, and give -1 with errno. */
#pragma once

/* Holes stay holes, or leave what a file of the same size has there. */
int copy_file(int from_fd, int to_fd);
/* A reflink where the filesystem has them, else a copy. */
int clone_file(int from_fd, int to_fd);
