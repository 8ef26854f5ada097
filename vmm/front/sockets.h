/* The Unix sockets that the front process makes. */
#pragma once

#include "lib/proto/control.h"

int listen_at(const char *path, struct error *err);

/* The host's side of the vsock device: a listener at path, and outbound calls to path_PORT. */
struct vsock_socket {
	char *path;
	int dial_fd;
};

#define NO_VSOCK_SOCKET ((struct vsock_socket){ .dial_fd = -1 })

/* Adds what the VM process needs to fds. */
int vsock_socket_open(struct vsock_socket *vsock, const char *path, struct descriptors *fds,
		      struct error *err);
/* Answers one request for a connection. */
void vsock_socket_dial(struct vsock_socket *vsock);
void vsock_socket_remove(struct vsock_socket *vsock);
