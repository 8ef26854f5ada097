#include "guest-agent/base/host_socket.h"

#include <sys/socket.h>

#include <linux/vm_sockets.h>

#include "lib/base/cleanup.h"

#define DIAL_SECONDS 30

int host_socket_listen(unsigned port, struct error *err)
{
	struct sockaddr_vm address = { AF_VSOCK, .svm_port = port, .svm_cid = VMADDR_CID_ANY };
	autoclose int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return error_set(err, errno, "listen on vsock");
	return take_fd(&fd);
}

int host_socket_accept(int listen_fd)
{
	struct sockaddr_vm peer = { 0 };
	socklen_t size = sizeof(peer);
	autoclose int fd =
		accept4(listen_fd, (struct sockaddr *)&peer, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);

	/* Over vsock's loopback, any user in the guest could otherwise run commands as root. */
	return peer.svm_cid == VMADDR_CID_HOST ? take_fd(&fd) : -1;
}

int host_socket_dial(unsigned port)
{
	struct sockaddr_vm address = { AF_VSOCK, .svm_port = port, .svm_cid = VMADDR_CID_HOST };
	autoclose int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	setsockopt(fd, AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT,
		   &(struct timeval){ .tv_sec = DIAL_SECONDS }, sizeof(struct timeval));
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 && errno != EINPROGRESS)
		return -1;
	return take_fd(&fd);
}
