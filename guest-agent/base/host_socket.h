/* Listeners on vsock that only the host gets through. */
#pragma once

#include "lib/base/error.h"

int host_socket_listen(unsigned port, struct error *err);
/* Gives a non-blocking socket, or -1. */
int host_socket_accept(int listen_fd);
/* It is connected once it can be written to. -1 with errno. */
int host_socket_dial(unsigned port);
