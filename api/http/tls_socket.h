/* Where a socket with TLS differs from a plain one. */
#pragma once

#include <event2/bufferevent.h>
#include <openssl/ssl.h>
#include <stdbool.h>

/* The server's side of a connection. Takes fd over, also when it gives NULL. */
struct bufferevent *socket_new_tls(int fd, SSL_CTX *context);
bool socket_is_tls(struct bufferevent *socket);
/* Once its output is empty. */
void socket_end_output(struct bufferevent *socket);
/* Writes what the socket takes without waiting for the loop. With TLS it does nothing. */
void socket_send_now(struct bufferevent *socket);
/* The end of its input is then no failure, even if TLS has not announced it. */
void socket_allow_half_close(struct bufferevent *socket);
