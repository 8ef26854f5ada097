#include "api/programs/net/links.h"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <linux/neighbour.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "api/programs/net/gate.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/net/rtnetlink.h"

/* Frames can be 64 KiB each, and wait here while a guest is slow or throttled. */
#define QUEUE_LENGTH 256

int link_create_tap(const char *name)
{
	struct ifreq request = { .ifr_flags = (short)(IFF_TAP | IFF_NO_PI | IFF_VNET_HDR |
						      IFF_TUN_EXCL) };
	autoclose int fd = open("/dev/net/tun", O_RDWR | O_CLOEXEC | O_NONBLOCK);

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	return fd < 0 || ioctl(fd, TUNSETIFF, &request) < 0 ? -1 : take_fd(&fd);
}

void link_name_tap(const struct node *node, unsigned slot, char name[IFNAMSIZ])
{
	snprintf(name, IFNAMSIZ, "%s-%hu", node->anchor, (unsigned short)slot);
}

static size_t begin_link(struct buffer *out, uint16_t type, uint16_t flags, int index)
{
	return netlink_begin(out, type, flags, &(struct ifinfomsg){ .ifi_index = index },
			     sizeof(struct ifinfomsg));
}

int link_route_ipv4(const struct node *node, unsigned slot, int index)
{
	struct route route = { index, address_of_slot(&node->facts, slot),
			       .source = address_of_gateway(&node->facts) };
	autobuffer struct buffer requests = { 0 };

	rtnetlink_route(&requests, RTM_NEWROUTE, &route);
	/* That one goes with the gateway's address when we exit. This one then serves the guest. */
	rtnetlink_route(&requests, RTM_NEWROUTE, &(struct route){ index, route.to, .metric = 1 });
	return netlink_exchange(node->route_fd, &requests, NULL, NULL);
}

int link_prepare_tap(const struct node *node, unsigned slot, int index)
{
	autobuffer struct buffer requests = { 0 };
	size_t message = begin_link(&requests, RTM_SETLINK, 0, index);

	netlink_put(&requests, IFLA_ADDRESS, LINK_MAC_BYTES, sizeof(LINK_MAC_BYTES) - 1);
	netlink_put_u32(&requests, IFLA_GROUP, GROUP_OF(node, GROUP_SPARE));
	netlink_put_u32(&requests, IFLA_TXQLEN, QUEUE_LENGTH);
	netlink_end(&requests, message);
	if (netlink_exchange(node->route_fd, &requests, NULL, NULL) < 0 ||
	    gate_guard_tap(node, index) < 0)
		return -1;
	/* The route is refused if this has not brought the link up. */
	rtnetlink_raise_link(&requests, index);
	netlink_exchange(node->route_fd, &requests, NULL, NULL);
	return link_route_ipv4(node, slot, index);
}

int link_set(const struct node *node, int index, unsigned mode, const char *alias)
{
	autobuffer struct buffer request = { 0 };
	size_t message = begin_link(&request, RTM_SETLINK, 0, index);

	netlink_put_u32(&request, IFLA_GROUP, GROUP_OF(node, mode));
	netlink_put(&request, IFLA_IFALIAS, alias, strlen(alias));
	netlink_end(&request, message);
	return netlink_exchange(node->route_fd, &request, NULL, NULL);
}

/* On a shared link, the router must be told by us where the address is. */
static void proxy_neighbour(struct buffer *out, int index, const struct cidr *address,
			    bool is_wanted)
{
	struct ndmsg header = { AF_INET6, .ndm_ifindex = index, .ndm_state = NUD_PERMANENT,
				.ndm_flags = NTF_PROXY };
	size_t message = netlink_begin(out, is_wanted ? RTM_NEWNEIGH : RTM_DELNEIGH,
				       is_wanted ? NLM_F_CREATE | NLM_F_REPLACE : 0, &header,
				       sizeof(header));

	netlink_put(out, NDA_DST, address->bytes, sizeof(address->bytes));
	netlink_end(out, message);
}

int link_route_ipv6(const struct node *node, int index, const char *id, bool is_wanted)
{
	struct route route = { index, .to = address_of_id(&node->facts, id) };
	autobuffer struct buffer requests = { 0 };

	if (route.to.family)
		rtnetlink_route(&requests, is_wanted ? RTM_NEWROUTE : RTM_DELROUTE, &route);
	if (node->ipv6_link)
		proxy_neighbour(&requests, node->ipv6_link, &route.to, is_wanted);
	return netlink_exchange(node->route_fd, &requests, NULL, NULL);
}

void link_delete_group(const struct node *node, unsigned mode)
{
	autobuffer struct buffer request = { 0 };
	size_t message = begin_link(&request, RTM_DELLINK, 0, 0);

	netlink_put_u32(&request, IFLA_GROUP, GROUP_OF(node, mode));
	netlink_end(&request, message);
	netlink_exchange(node->route_fd, &request, NULL, NULL);
}

struct listing {
	const struct node *node;
	tap_visitor *visit;
	void *context;
	int count;
};

static void on_link(void *context, const struct nlmsghdr *message)
{
	struct listing *listing = context;
	const struct ifinfomsg *link = NLMSG_DATA(message);
	struct netlink_span attributes = netlink_attributes(message, sizeof(*link));
	const char *rest = text_after(netlink_text(netlink_find(attributes, IFLA_IFNAME)),
				      listing->node->anchor);
	uint64_t slot;

	if (!rest || *rest != '-' || !text_to_number(rest + 1, MONITORS_MAX - 1, &slot))
		return;
	listing->count++;
	if (listing->visit)
		listing->visit(listing->context, slot, link->ifi_index,
			       netlink_text(netlink_find(attributes, IFLA_IFALIAS)));
}

int link_list_taps(const struct node *node, tap_visitor *visit, void *context)
{
	struct listing listing = { node, visit, context, 0 };
	autobuffer struct buffer request = { 0 };

	netlink_end(&request, begin_link(&request, RTM_GETLINK, NLM_F_DUMP, 0));
	return netlink_exchange(node->route_fd, &request, on_link, &listing) ?: listing.count;
}

static void on_possible_bridge(void *lines, const struct nlmsghdr *message)
{
	struct netlink_span attributes = netlink_attributes(message, sizeof(struct ifinfomsg));
	struct netlink_span kind =
		netlink_find(netlink_find(attributes, IFLA_LINKINFO), IFLA_INFO_KIND);

	if (text_equal(netlink_text(kind), "bridge"))
		buffer_printf(lines, "bridge %s\n",
			      netlink_text(netlink_find(attributes, IFLA_IFNAME)));
}

int link_list_bridges(const struct node *node, struct buffer *lines)
{
	autobuffer struct buffer request = { 0 };

	netlink_end(&request, begin_link(&request, RTM_GETLINK, NLM_F_DUMP, 0));
	return netlink_exchange(node->route_fd, &request, on_possible_bridge, lines);
}

struct search {
	const struct cidr *range;
	int index;
};

static void on_route(void *context, const struct nlmsghdr *message)
{
	struct search *search = context;
	struct route route;

	if (rtnetlink_read_route(message, &route) == RTN_UNICAST && !route.via.family &&
	    route.to.bits && cidr_contains(&route.to, search->range))
		search->index = route.index;
}

int link_holding(const struct node *node, const struct cidr *range)
{
	struct search search = { range, 0 };

	return rtnetlink_dump(node->route_fd, RTM_GETROUTE, range->family, on_route, &search)
		       ?: search.index;
}

struct pruning {
	route_judge *is_stale;
	void *context;
	struct route *stale;
	size_t count;
};

static void note_if_stale(void *context, const struct nlmsghdr *message)
{
	struct pruning *pruning = context;
	struct route route;

	if (rtnetlink_read_route(message, &route) != RTN_UNICAST ||
	    !pruning->is_stale(pruning->context, route.index, &route.to))
		return;
	pruning->stale = xrealloc(pruning->stale, (pruning->count + 1) * sizeof(route));
	pruning->stale[pruning->count++] = route;
}

int link_prune_routes(const struct node *node, route_judge *is_stale, void *context)
{
	struct pruning pruning = { is_stale, context, NULL, 0 };
	autobuffer struct buffer request = { 0 };
	int result =
		rtnetlink_dump(node->route_fd, RTM_GETROUTE, AF_UNSPEC, note_if_stale, &pruning);

	/* Only now, or the dump could skip some. One may have gone with its TAP meanwhile. */
	for (size_t i = 0; i < pruning.count; i++) {
		rtnetlink_route(&request, RTM_DELROUTE, &pruning.stale[i]);
		netlink_exchange(node->route_fd, &request, NULL, NULL);
	}
	free(pruning.stale);
	return result;
}
