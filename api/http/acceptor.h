/* Accepts connections on the loop, and pauses when there are no descriptors left. */
#pragma once

#include <sys/socket.h>

struct acceptor;

/* It gets the socket, which is non-blocking. */
typedef void acceptor_callback(void *context, int fd, const struct sockaddr *peer);

/* Takes listen_fd over. */
struct acceptor *acceptor_new(int listen_fd, acceptor_callback *callback, void *context);
void acceptor_free(struct acceptor *acceptor);
