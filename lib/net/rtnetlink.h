/* The requests about links, addresses and routes that both ends of a sandbox's link make. */
#pragma once

#include <linux/rtnetlink.h>

#include "lib/net/cidr.h"
#include "lib/net/netlink.h"

/* Both ends have this address and no ARP, so each sends to its own and nothing is ever resolved. */
#define LINK_MAC "02:53:42:58:00:01"
#define LINK_MAC_BYTES "\x02\x53\x42\x58\x00\x01"

/* Brings the link up with no ARP, and with no IPv6 address of its own making. */
void rtnetlink_raise_link(struct buffer *out, int index);
/* type is RTM_NEWADDR or RTM_DELADDR. */
void rtnetlink_address(struct buffer *out, uint16_t type, int index, const struct cidr *address,
		       uint8_t scope);

struct route {
	int index;
	struct cidr to;
	struct cidr via, source; /* either may be none */
	uint32_t metric;
};

/* type is RTM_NEWROUTE, which replaces one that is there, or RTM_DELROUTE. */
void rtnetlink_route(struct buffer *out, uint16_t type, const struct route *route);

/* type is RTM_GETADDR, RTM_GETROUTE or RTM_GETRULE. */
int rtnetlink_dump(int fd, uint16_t type, uint8_t family, netlink_reader *reader, void *context);
/* None if the attribute is missing. */
struct cidr rtnetlink_find_address(struct netlink_span attributes, uint16_t type);
/* Gives its RTN_ type, or RTN_UNSPEC for what is no entry of an IPv4 or IPv6 routing table. */
unsigned rtnetlink_read_route(const struct nlmsghdr *message, struct route *route);
