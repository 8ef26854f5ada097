#include "api/programs/net/node.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/file.h>

#include "api/model/paths.h"
#include "api/programs/net/links.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/net/rtnetlink.h"
#include "lib/net/socket_address.h"

#define DEFAULT_SUBNET_BITS 19

/* TAPs with no anchor belong to a daemon that has died, and to no other. */
static int claim(struct node *node, unsigned instance, bool was_ours)
{
	node->instance = instance;
	snprintf(node->anchor, sizeof(node->anchor), "sbx%u", instance % INSTANCES_MAX);
	snprintf(node->table, sizeof(node->table), "sandboxer%s", instance ? node->anchor + 3 : "");
	if ((node->anchor_fd = link_create_tap(node->anchor)) < 0)
		return -1;
	if (was_ours || link_list_taps(node, NULL, NULL) == 0)
		return 0;
	close_fd(&node->anchor_fd);
	errno = EBUSY;
	return -1;
}

/* The file stays open and locked, so that the next sbx-net waits until this one has tidied up. */
static int claim_instance(struct node *node, struct error *err)
{
	int fd = open(PATH_NET_INSTANCE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	char digit = 0;
	int result = -1;

	if (fd < 0 || flock(fd, LOCK_EX) < 0)
		return error_set(err, errno, "lock %s in the data folder", PATH_NET_INSTANCE);
	if (pread(fd, &digit, 1, 0) == 1 && digit >= '0' && digit < '0' + INSTANCES_MAX)
		result = claim(node, digit - '0', true);
	for (unsigned instance = 0; result < 0 && instance < INSTANCES_MAX; instance++)
		if ((result = claim(node, instance, false)) < 0 && errno != EBUSY)
			break;
	if (result < 0 && errno == EBUSY)
		return error_set(err, 0, "%d daemons use this host's network already; stop one",
				 INSTANCES_MAX);
	if (result < 0) {
		error_set(err, errno, "create a TAP");
		return error_remedy(err, "this needs /dev/net/tun and CAP_NET_ADMIN");
	}
	digit = '0' + node->instance;
	return pwrite_full(fd, &digit, 1, 0) < 0
		       ? error_set(err, errno, "write %s", PATH_NET_INSTANCE)
		       : 0;
}

struct cidr node_ipv6_gateway(const struct node *node)
{
	return (struct cidr){ AF_INET6, 128, { 0xfd, 'S', 'B', 'X', [15] = 1 + node->instance } };
}

/* A port of 0 becomes the free one that it got. */
static int bind_to(const struct cidr *host, int type, uint16_t *port)
{
	autoclose int fd = socket(host->family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	union socket_address address = socket_address_of(host, *port);
	socklen_t size = sizeof(address);

	if (fd < 0 || bind(fd, &address.any, size) < 0 || getsockname(fd, &address.any, &size) < 0)
		return -1;
	*port = socket_address_port(&address);
	return take_fd(&fd);
}

/* On any free port, which the table leads to: the host may have servers of its own. */
static int open_socket(struct node *node, const struct cidr *host, int type)
{
	enum net_socket which = node->sockets.count;
	uint16_t *port = &node->ports[which];
	int fd = bind_to(host, type, port);

	/* Only a port that was asked for by its number stays a socket's while that does not listen.
	 */
	if (fd >= 0 && which >= NET_EGRESS_IPV4) {
		close(fd);
		fd = bind_to(host, type, port);
	}
	if (fd < 0 || (which == NET_RELAY_TCP && listen(fd, SOMAXCONN) < 0))
		return -1;
	node->sockets.fds[node->sockets.count++] = fd;
	return 0;
}

static int take_address(struct node *node, const struct cidr *address, struct error *err)
{
	autobuffer struct buffer request = { 0 };
	int index = if_nametoindex(node->anchor);
	bool is_ipv4 = address->family == AF_INET;

	/* An IPv6 address counts only on a link that is up. */
	if (!is_ipv4)
		rtnetlink_raise_link(&request, index);
	rtnetlink_address(&request, RTM_NEWADDR, index, address, RT_SCOPE_LINK);
	if (netlink_exchange(node->route_fd, &request, NULL, NULL) < 0 ||
	    (is_ipv4 && (open_socket(node, address, SOCK_DGRAM) < 0 ||
			 open_socket(node, address, SOCK_STREAM) < 0)) ||
	    open_socket(node, address, SOCK_STREAM) < 0)
		return error_set(err, errno, "set up the address %s", cidr_text(address));
	return 0;
}

int node_open(struct node *node, struct error *err)
{
	struct net_facts *facts = &node->facts;

	if ((node->route_fd = netlink_open(NETLINK_ROUTE)) < 0)
		return error_set(err, errno, "open a netlink socket");
	if (claim_instance(node, err) < 0)
		return -1;
	facts->subnet = node->settings.subnet;
	if (!facts->subnet.family)
		facts->subnet = (struct cidr){ AF_INET,
					       DEFAULT_SUBNET_BITS,
					       { 10, 207, 32 * node->instance } };
	facts->ipv6 = node->settings.ipv6;
	if (facts->ipv6.family && (node->ipv6_link = link_holding(node, &facts->ipv6)) < 0)
		return error_set(err, errno, "read the host's IPv6 routes");
	facts->ipv6_is_on_link = node->ipv6_link;
	if (addresses_watch_closed(&node->closed, &node->settings, facts, err) < 0)
		return -1;

	struct cidr gateway = address_of_gateway(facts), gateway6 = node_ipv6_gateway(node);

	if (take_address(node, &gateway, err) < 0)
		return -1;
	return facts->ipv6.family ? take_address(node, &gateway6, err) : 0;
}

void node_close(struct node *node)
{
	close_fd(&node->anchor_fd);
	if (truncate(PATH_NET_INSTANCE, 0) < 0)
		unlink(PATH_NET_INSTANCE);
}
