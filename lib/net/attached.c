#include "lib/net/attached.h"

#include <net/if.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/base/cleanup.h"
#include "lib/net/rtnetlink.h"

/* A shorter prefix stands in for the default route, as a VPN's 0.0.0.0/1 and 2000::/3 do. */
#define PREFIX_BITS_MIN 8

struct reading {
	struct cidr_list *list;
	int link_fd; /* for questions in the middle of a dump */
};

static void on_address(void *context, const struct nlmsghdr *message)
{
	struct reading *reading = context;
	const struct ifaddrmsg *header = NLMSG_DATA(message);
	struct netlink_span attributes = netlink_attributes(message, sizeof(*header));
	struct cidr own = rtnetlink_find_address(attributes, IFA_LOCAL);
	struct cidr prefix = rtnetlink_find_address(attributes, IFA_ADDRESS); /* or a peer's */

	if (prefix.family && header->ifa_prefixlen >= PREFIX_BITS_MIN)
		prefix = cidr_cut_to(prefix, header->ifa_prefixlen);
	cidr_list_add(reading->list, &prefix);
	cidr_list_add(reading->list, &own);
}

static bool is_tunnel(const struct nlmsghdr *link)
{
	return ((const struct ifinfomsg *)NLMSG_DATA(link))->ifi_flags &
	       (IFF_NOARP | IFF_POINTOPOINT);
}

static void on_link(void *found, const struct nlmsghdr *message)
{
	*(bool *)found = is_tunnel(message);
}

/* A route into a tunnel names no gateway, however far away its addresses are. */
static bool leads_into_tunnel(int fd, const struct route *route)
{
	struct ifinfomsg header = { .ifi_index = route->index };
	autobuffer struct buffer request = { 0 };
	bool found = false;

	netlink_end(&request, netlink_begin(&request, RTM_GETLINK, 0, &header, sizeof(header)));
	netlink_exchange(fd, &request, on_link, &found);
	return found;
}

static void on_route(void *context, const struct nlmsghdr *message)
{
	struct reading *reading = context;
	struct route route;
	unsigned type = rtnetlink_read_route(message, &route);

	if (type != RTN_UNICAST && type != RTN_LOCAL)
		return;
	cidr_list_add(reading->list, &route.via);
	if (route.via.family || !route.index || route.to.bits < PREFIX_BITS_MIN ||
	    cidr_list_covers(reading->list, &route.to))
		return;
	if (type == RTN_LOCAL || !leads_into_tunnel(reading->link_fd, &route))
		cidr_list_add(reading->list, &route.to);
}

int attached_add_to(struct cidr_list *list)
{
	autoclose int dump_fd = netlink_open(NETLINK_ROUTE), link_fd = netlink_open(NETLINK_ROUTE);
	struct reading reading = { list, link_fd };

	if (dump_fd < 0 || link_fd < 0 ||
	    rtnetlink_dump(dump_fd, RTM_GETADDR, AF_UNSPEC, on_address, &reading) < 0)
		return -1;
	return rtnetlink_dump(dump_fd, RTM_GETROUTE, AF_UNSPEC, on_route, &reading);
}

int attached_watch_open(struct attached_watch *watch, struct cidr_list base)
{
	struct sockaddr_nl groups = { AF_NETLINK, .nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR |
							       RTMGRP_IPV6_IFADDR |
							       RTMGRP_IPV4_ROUTE |
							       RTMGRP_IPV6_ROUTE };

	*watch = (struct attached_watch){ netlink_open(NETLINK_ROUTE), base, .is_stale = true };
	if (watch->fd < 0 || bind(watch->fd, (struct sockaddr *)&groups, sizeof(groups)) < 0)
		return -1;
	return attached_watch_update(watch) < 0 ? -1 : 0;
}

static bool may_matter(const struct attached_watch *watch, const struct nlmsghdr *change)
{
	struct route route;

	/* IPv4 routes go with their link, and nothing else tells of that. */
	if (change->nlmsg_type == RTM_NEWLINK || change->nlmsg_type == RTM_DELLINK)
		return !is_tunnel(change);
	if (change->nlmsg_type != RTM_NEWROUTE && change->nlmsg_type != RTM_DELROUTE)
		return true;
	if (rtnetlink_read_route(change, &route) == RTN_UNSPEC)
		return false;
	if (((const struct rtmsg *)NLMSG_DATA(change))->rtm_flags & RTNH_F_ONLINK)
		return true;
	/* One with a gateway may have replaced one without. */
	return !cidr_list_covers(&watch->base, &route.to) &&
	       (!route.via.family || cidr_list_covers(&watch->all, &route.to));
}

static void on_change(void *context, const struct nlmsghdr *message)
{
	struct attached_watch *watch = context;

	watch->is_stale = watch->is_stale || may_matter(watch, message);
}

int attached_watch_update(struct attached_watch *watch)
{
	/* Many changes overflow the socket, and then only looking tells. */
	if (netlink_drain(watch->fd, on_change, watch) < 0)
		watch->is_stale = true;
	if (!watch->is_stale)
		return 0;

	autocidrs struct cidr_list other = cidr_list_copy(&watch->base);

	if (attached_add_to(&other) < 0)
		return -1;

	struct cidr_list now = other;

	other = watch->all;
	watch->all = now;
	watch->is_stale = false;
	return now.count != other.count ||
	       (now.count && memcmp(now.all, other.all, now.count * sizeof(*now.all)) != 0);
}
