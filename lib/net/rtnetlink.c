#include "lib/net/rtnetlink.h"

#include <net/if.h>

#include "lib/base/cleanup.h"

static void put_address(struct buffer *out, uint16_t type, const struct cidr *address)
{
	if (address->family && address->bits)
		netlink_put(out, type, address->bytes, cidr_byte_count(address));
}

void rtnetlink_raise_link(struct buffer *out, int index)
{
	struct ifinfomsg link = { .ifi_index = index };
	size_t message = netlink_begin(out, RTM_SETLINK, 0, &link, sizeof(link));
	size_t families = netlink_begin_nest(out, IFLA_AF_SPEC);
	size_t ipv6 = netlink_begin_nest(out, AF_INET6);

	netlink_put(out, IFLA_INET6_ADDR_GEN_MODE, &(uint8_t){ IN6_ADDR_GEN_MODE_NONE }, 1);
	netlink_end_nest(out, ipv6);
	netlink_end_nest(out, families);
	netlink_end(out, message);

	/* By itself, since the one before must come first and fails in a kernel without IPv6. */
	link.ifi_flags = link.ifi_change = IFF_UP | IFF_NOARP;
	netlink_end(out, netlink_begin(out, RTM_SETLINK, 0, &link, sizeof(link)));
}

void rtnetlink_address(struct buffer *out, uint16_t type, int index, const struct cidr *address,
		       uint8_t scope)
{
	struct ifaddrmsg header = { address->family, address->bits, IFA_F_NODAD, scope, index };
	size_t message =
		netlink_begin(out, type, type == RTM_NEWADDR ? NLM_F_CREATE | NLM_F_REPLACE : 0,
			      &header, sizeof(header));

	put_address(out, IFA_LOCAL, address);
	netlink_end(out, message);
}

void rtnetlink_route(struct buffer *out, uint16_t type, const struct route *route)
{
	struct rtmsg header = {
		.rtm_family = route->to.family,
		.rtm_dst_len = route->to.bits,
		.rtm_table = RT_TABLE_MAIN,
		.rtm_protocol = RTPROT_STATIC,
		.rtm_scope = route->via.family ? RT_SCOPE_UNIVERSE : RT_SCOPE_LINK,
		.rtm_type = RTN_UNICAST,
		.rtm_flags = route->via.family == AF_INET ? RTNH_F_ONLINK : 0,
	};
	size_t message =
		netlink_begin(out, type, type == RTM_NEWROUTE ? NLM_F_CREATE | NLM_F_REPLACE : 0,
			      &header, sizeof(header));

	put_address(out, RTA_DST, &route->to);
	put_address(out, RTA_GATEWAY, &route->via);
	put_address(out, RTA_PREFSRC, &route->source);
	netlink_put_u32(out, RTA_OIF, route->index);
	if (route->metric)
		netlink_put_u32(out, RTA_PRIORITY, route->metric);
	netlink_end(out, message);
}

int rtnetlink_dump(int fd, uint16_t type, uint8_t family, netlink_reader *reader, void *context)
{
	struct rtmsg header = { .rtm_family = family }; /* each kind's header starts with that */
	autobuffer struct buffer request = { 0 };
	size_t len = type == RTM_GETADDR ? sizeof(struct ifaddrmsg) : sizeof(header);

	netlink_end(&request, netlink_begin(&request, type, NLM_F_DUMP, &header, len));
	return netlink_exchange(fd, &request, reader, context);
}

struct cidr rtnetlink_find_address(struct netlink_span attributes, uint16_t type)
{
	struct netlink_span bytes = netlink_find(attributes, type);

	return cidr_from_bytes(bytes.data, bytes.len);
}

unsigned rtnetlink_read_route(const struct nlmsghdr *message, struct route *route)
{
	const struct rtmsg *header = NLMSG_DATA(message);
	struct netlink_span attributes = netlink_attributes(message, sizeof(*header));
	struct netlink_span via = netlink_find(attributes, RTA_VIA); /* of the other family */

	*route = (struct route){ netlink_u32(netlink_find(attributes, RTA_OIF)),
				 rtnetlink_find_address(attributes, RTA_DST),
				 rtnetlink_find_address(attributes, RTA_GATEWAY),
				 rtnetlink_find_address(attributes, RTA_PREFSRC),
				 netlink_u32(netlink_find(attributes, RTA_PRIORITY)) };
	route->to.family = header->rtm_family;
	route->to.bits = header->rtm_dst_len;
	if (via.len > sizeof(struct rtvia))
		route->via = cidr_from_bytes(via.data + sizeof(struct rtvia),
					     via.len - sizeof(struct rtvia));
	return cidr_is_valid(&route->to) && !(header->rtm_flags & RTM_F_CLONED) ? header->rtm_type
										: RTN_UNSPEC;
}
