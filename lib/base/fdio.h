/* Whole reads and writes. All return 0, or -1 with errno; a file that ends early is ENODATA. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "lib/base/buffer.h"

int pread_full(int fd, void *data, size_t len, uint64_t offset);
int pwrite_full(int fd, const void *data, size_t len, uint64_t offset);
/* Waits if fd turns out to be non-blocking. */
int write_full(int fd, const void *data, size_t len);

/* Appends everything up to the end of the file; more than limit bytes is EFBIG. */
int read_to_end(int fd, struct buffer *out, size_t limit);
int read_file_at(int dir_fd, const char *path, struct buffer *out, size_t limit);
/* A one-line file, without its newline; NULL with errno. */
char *read_line_at(int dir_fd, const char *name);
/* Writes to a file that exists already, such as one in /proc. */
int write_text_at(int dir_fd, const char *path, const char *text);
/* Readers see the old file or the new one. Nothing is synced. */
int replace_file_at(int dir_fd, const char *path, const void *data, size_t len, mode_t mode);

/* A file in memory with these bytes, to be read from its start: a descriptor, or -1. */
int file_in_memory(const void *data, size_t len);

/* Waits for poll events; ETIMEDOUT once the monotonic deadline has passed. */
int wait_for_fd(int fd, short events, uint64_t deadline_ns);
int set_nonblocking(int fd);
/* The size of a regular file or a block device, or -1. */
int64_t file_size(int fd);
/* Opens /dev/null on those of 0, 1 and 2 that are closed, so that no other file lands there. */
void fill_standard_descriptors(void);
/* The standard three stay too. -1 in kept stands for nothing. */
void close_all_but(const int *kept, size_t count);
