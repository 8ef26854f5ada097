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

/* On any free port, which the table leads port 53 to: the host may have a DNS server of its own. */
static int open_relay_socket(struct node *node, unsigned which, int type)
{
	struct cidr gateway = address_of_gateway(&node->facts);
	struct sockaddr_in address = { .sin_family = AF_INET };
	socklen_t size = sizeof(address);
	int fd = node->relay_fds[which] = socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	memcpy(&address.sin_addr, gateway.bytes, sizeof(address.sin_addr));
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) < 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &size) < 0 ||
	    (type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0))
		return -1;
	node->relay_ports[which] = ntohs(address.sin_port);
	return 0;
}

int node_open(struct node *node, struct error *err)
{
	struct net_facts *facts = &node->facts;
	autobuffer struct buffer request = { 0 };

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

	struct cidr gateway = address_of_gateway(facts);

	rtnetlink_address(&request, RTM_NEWADDR, if_nametoindex(node->anchor), &gateway,
			  RT_SCOPE_LINK);
	if (netlink_exchange(node->route_fd, &request, NULL, NULL) < 0 ||
	    open_relay_socket(node, 0, SOCK_DGRAM) < 0 ||
	    open_relay_socket(node, 1, SOCK_STREAM) < 0)
		return error_set(err, errno, "set up the address %s", cidr_text(&gateway));
	return 0;
}

void node_close(struct node *node)
{
	close_fd(&node->anchor_fd);
	if (truncate(PATH_NET_INSTANCE, 0) < 0)
		unlink(PATH_NET_INSTANCE);
}
