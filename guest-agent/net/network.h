/* The sandbox's one interface. It is up in the template, and each copy gets addresses of its own.
 */
#pragma once

#include "lib/net/cidr.h"
#include "lib/proto/wire.h"

#define NETWORK_INTERFACE "eth0"

struct network {
	int fd;	   /* rtnetlink */
	int index; /* 0 if there is no interface */
	struct cidr ipv4, ipv6, gateway;
	bool has_firewall;
};

void network_init(struct network *network);
/* Takes long the first time, since it loads modules. So a template has it done. */
int network_raise_firewall(struct network *network, struct error *err);
/* Failures only go to the console: root may have taken the interface apart, and still wants a
 * shell. */
void network_apply(struct network *network, const struct wire_frame *start);
