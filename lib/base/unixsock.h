/* Unix sockets, and descriptors sent over them. Failures are -1 with errno. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#define FD_LIST_MAX 48

struct fd_list {
	unsigned count;
	int fds[FD_LIST_MAX];
};

void fd_list_close(struct fd_list *list);

/* Both give non-blocking stream sockets. A listener whose backlog is full is EAGAIN. */
int unix_listen(const char *path);
int unix_connect(const char *path);

/* One sendmsg that never raises SIGPIPE. fds may be NULL. */
ssize_t unix_send(int fd, const void *data, size_t len, const struct fd_list *fds);
/* One recvmsg. Descriptors are added to fds; more than it holds is EMFILE. */
ssize_t unix_receive(int fd, void *data, size_t len, struct fd_list *fds);
