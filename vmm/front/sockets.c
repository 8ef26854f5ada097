#include "vmm/front/sockets.h"

#include <sys/socket.h>

#include "devices/virtio/vsock.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"

int listen_at(const char *path, struct error *err)
{
	int fd = unix_listen(path);

	if (fd >= 0)
		return fd;
	error_set(err, errno, "create the socket %s", path);
	if (err->code == EADDRINUSE)
		error_remedy(err, "remove it if no monitor is using it");
	if (err->code == ENAMETOOLONG)
		error_remedy(err, "a socket's path has at most 107 bytes");
	return -1;
}

int vsock_socket_open(struct vsock_socket *vsock, const char *path, struct descriptors *fds,
		      struct error *err)
{
	int listener = listen_at(path, err), pair[2];

	if (listener < 0)
		return -1;
	vsock->path = xstrdup(path);
	if (descriptors_add(fds, listener, "vsock", err) < 0)
		return -1;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
		return error_set(err, errno, "create a socket pair");
	vsock->dial_fd = pair[0];
	return descriptors_add(fds, pair[1], "vsock-dialer", err);
}

void vsock_socket_dial(struct vsock_socket *vsock)
{
	struct vsock_dial dial;
	ssize_t len = recv(vsock->dial_fd, &dial, sizeof(dial), 0);

	if (len != sizeof(dial)) {
		if (len >= 0 || errno != EAGAIN)
			close_fd(&vsock->dial_fd);
		return;
	}

	/* A number is all that the VM process has a say in. */
	autofree char *path = xasprintf("%s_%u", vsock->path, dial.host_port);
	autoclose int fd = unix_connect(path);

	unix_send(vsock->dial_fd, &dial, sizeof(dial), &(struct fd_list){ fd >= 0, { fd } });
}

void vsock_socket_remove(struct vsock_socket *vsock)
{
	if (vsock->path)
		unlink(vsock->path);
	free(vsock->path);
	close_fd(&vsock->dial_fd);
	*vsock = NO_VSOCK_SOCKET;
}
