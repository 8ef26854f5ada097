/* A run of bytes spread over several buffers. Taking from it changes the iovec array. */
#pragma once

#include <stdbool.h>
#include <sys/uio.h>

struct iov_list {
	struct iovec *iov;
	unsigned count;
	size_t len;
};

/* These three take len bytes off the front. With fewer there, they do nothing and say false. */
bool iov_read(struct iov_list *list, void *to, size_t len);
bool iov_write(struct iov_list *list, const void *from, size_t len);
bool iov_skip(struct iov_list *list, size_t len);

/* Keeps at most len bytes. */
void iov_truncate(struct iov_list *list, size_t len);
/* These leave the list as it is, and touch nothing beyond it. */
void iov_write_at(const struct iov_list *list, size_t offset, const void *from, size_t len);
void iov_read_at(const struct iov_list *list, size_t offset, void *to, size_t len);
