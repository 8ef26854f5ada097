/* An address and a port, as the socket calls take them. */
#pragma once

#include <netinet/in.h>

#include "lib/net/cidr.h"

union socket_address {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

union socket_address socket_address_of(const struct cidr *host, uint16_t port);
uint16_t socket_address_port(const union socket_address *address);
