#include "lib/net/socket_address.h"

#include <string.h>

union socket_address socket_address_of(const struct cidr *host, uint16_t port)
{
	union socket_address address = { .ipv6 = { host->family, .sin6_port = htons(port) } };

	if (host->family == AF_INET)
		memcpy(&address.ipv4.sin_addr, host->bytes, sizeof(address.ipv4.sin_addr));
	else
		memcpy(&address.ipv6.sin6_addr, host->bytes, sizeof(address.ipv6.sin6_addr));
	return address;
}

/* Both families have it in the same place. */
uint16_t socket_address_port(const union socket_address *address)
{
	return ntohs(address->ipv4.sin_port);
}
