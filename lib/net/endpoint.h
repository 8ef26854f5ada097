#pragma once

#include "lib/net/cidr.h"

#define ENDPOINT_TEXT_SIZE 64

/* An address to listen on, with one port or a range of them. */
struct endpoint {
	struct cidr address;
	uint16_t port, last_port;
};

/* Like 127.0.0.1:7900, [::1]:0 or 0.0.0.0:22000-22999. */
int endpoint_parse(const char *text, struct endpoint *endpoint, struct error *err);
bool endpoint_is_wildcard(const struct endpoint *endpoint);
bool endpoint_is_loopback(const struct endpoint *endpoint);
/* How a client on this machine names it: "127.0.0.1:7900". Gives text. */
char *endpoint_format(const struct endpoint *endpoint, char text[ENDPOINT_TEXT_SIZE]);
/* Gives a non-blocking socket. A port of 0 becomes the free one that it got. */
int endpoint_listen(struct endpoint *endpoint, struct error *err);
/* Gives a non-blocking socket, which may still be connecting. */
int endpoint_connect(const struct endpoint *endpoint, struct error *err);
