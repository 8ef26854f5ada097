#include "lib/base/unixsock.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/base/cleanup.h"

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int) * FD_LIST_MAX)];
};

void fd_list_close(struct fd_list *list)
{
	while (list->count)
		close_fd(&list->fds[--list->count]);
}

static int socket_for(const char *path, struct sockaddr_un *address)
{
	size_t len = strlen(path);

	if (!len || len >= sizeof(address->sun_path)) {
		errno = len ? ENAMETOOLONG : ENOENT;
		return -1;
	}
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	memcpy(address->sun_path, path, len);
	return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

int unix_listen(const char *path)
{
	struct sockaddr_un address;
	autoclose int fd = socket_for(path, &address);

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return -1;
	return take_fd(&fd);
}

int unix_connect(const char *path)
{
	struct sockaddr_un address;
	autoclose int fd = socket_for(path, &address);

	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -1;
	return take_fd(&fd);
}

ssize_t unix_send(int fd, const void *data, size_t len, const struct fd_list *fds)
{
	struct iovec iov = { .iov_base = (void *)data, .iov_len = len };
	struct msghdr message = { .msg_iov = &iov, .msg_iovlen = 1 };
	union rights rights = { 0 };

	if (fds && fds->count) {
		size_t size = sizeof(int) * fds->count;

		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		rights.header.cmsg_len = CMSG_LEN(size);
		memcpy(rights.space + CMSG_LEN(0), fds->fds, size);
		message.msg_control = &rights;
		message.msg_controllen = CMSG_SPACE(size);
	}
	return TEMP_FAILURE_RETRY(sendmsg(fd, &message, MSG_NOSIGNAL));
}

ssize_t unix_receive(int fd, void *data, size_t len, struct fd_list *fds)
{
	union rights rights = { 0 };
	struct iovec iov = { .iov_base = data, .iov_len = len };
	struct msghdr message = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &rights,
		/* The kernel itself closes whatever does not fit. */
		.msg_controllen = CMSG_LEN(sizeof(int) * (FD_LIST_MAX - fds->count)),
	};
	ssize_t n = TEMP_FAILURE_RETRY(recvmsg(fd, &message, MSG_CMSG_CLOEXEC));

	if (n < 0)
		return -1;
	if (message.msg_controllen && rights.header.cmsg_type == SCM_RIGHTS) {
		size_t size = rights.header.cmsg_len - CMSG_LEN(0);

		memcpy(fds->fds + fds->count, rights.space + CMSG_LEN(0), size);
		fds->count += size / sizeof(int);
	}
	if (message.msg_flags & MSG_CTRUNC) {
		errno = EMFILE;
		return -1;
	}
	return n;
}
