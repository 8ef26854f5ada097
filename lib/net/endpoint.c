#include "lib/net/endpoint.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

int endpoint_parse(const char *text, struct endpoint *endpoint, struct error *err)
{
	autofree char *copy = xstrdup(text);
	char *host = copy, *colon = strrchr(copy, ':'), *ports = colon ? colon + 1 : NULL;
	const char *first = strsep(&ports, "-");
	uint64_t port, last_port;

	if (colon)
		*colon = '\0';
	if (colon && *host == '[' && colon[-1] == ']') {
		colon[-1] = '\0';
		host++;
	}
	if (!colon || !text_to_number(first, UINT16_MAX, &port) ||
	    !text_to_number(ports ?: first, UINT16_MAX, &last_port) || last_port < port ||
	    strchr(host, '/') || cidr_parse(host, &endpoint->address, err) < 0)
		return error_set(err, 0, "\"%s\" is not an address and a port like 127.0.0.1:7900",
				 text);
	endpoint->port = port;
	endpoint->last_port = last_port;
	return 0;
}

bool endpoint_is_wildcard(const struct endpoint *endpoint)
{
	return memcmp(endpoint->address.bytes, &in6addr_any, sizeof(in6addr_any)) == 0;
}

bool endpoint_is_loopback(const struct endpoint *endpoint)
{
	const struct cidr *address = &endpoint->address;

	return address->family == AF_INET
		       ? address->bytes[0] == IN_LOOPBACKNET
		       : memcmp(address->bytes, &in6addr_loopback, sizeof(in6addr_loopback)) == 0;
}

char *endpoint_format(const struct endpoint *endpoint, char text[ENDPOINT_TEXT_SIZE])
{
	bool is_ipv4 = endpoint->address.family == AF_INET;
	const char *loopback = is_ipv4 ? "127.0.0.1" : "::1";

	snprintf(text, ENDPOINT_TEXT_SIZE, is_ipv4 ? "%s:%u" : "[%s]:%u",
		 endpoint_is_wildcard(endpoint) ? loopback : cidr_text(&endpoint->address),
		 endpoint->port);
	return text;
}

/* The family and the port are in the same places in both. */
union socket_address {
	struct sockaddr_in6 ipv6;
	struct sockaddr_in ipv4;
	struct sockaddr any;
};

static union socket_address address_of(const struct endpoint *endpoint)
{
	union socket_address address = { { endpoint->address.family,
					   .sin6_port = htons(endpoint->port) } };

	memcpy(endpoint->address.family == AF_INET ? (void *)&address.ipv4.sin_addr
						   : &address.ipv6.sin6_addr,
	       endpoint->address.bytes, cidr_byte_count(&endpoint->address));
	return address;
}

int endpoint_connect(const struct endpoint *endpoint, struct error *err)
{
	union socket_address address = address_of(endpoint);
	autoclose int fd =
		socket(endpoint->address.family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || (connect(fd, &address.any, sizeof(address)) < 0 && errno != EINPROGRESS))
		return error_set(err, errno, "connect to port %u of %s", endpoint->port,
				 cidr_text(&endpoint->address));
	return take_fd(&fd);
}

int endpoint_listen(struct endpoint *endpoint, struct error *err)
{
	union socket_address address = address_of(endpoint);
	socklen_t size = sizeof(address);
	autoclose int fd =
		socket(endpoint->address.family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int on = 1;

	/* Accepted sockets inherit these. */
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on)) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
	    bind(fd, &address.any, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, &address.any, &size) < 0)
		return error_set(err, errno, "listen on port %u of %s", endpoint->port,
				 cidr_text(&endpoint->address));
	endpoint->port = ntohs(address.ipv4.sin_port);
	return take_fd(&fd);
}
