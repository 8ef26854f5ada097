#include "guest-agent/net/network.h"

#include <fcntl.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>

#include "guest-agent/identity/identity.h"
#include "guest-agent/net/firewall.h"
#include "guest-agent/net/stale_sockets.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/net/rtnetlink.h"

/* Nothing is resolved on this link, so any address serves. */
static const struct cidr ipv6_gateway = { AF_INET6, 128, { 0xfe, 0x80, [15] = 1 } };

/* An interface that another control plane gave the guest is left alone. */
static bool is_our_link(int fd)
{
	struct ifreq request = { .ifr_name = NETWORK_INTERFACE };

	return ioctl(fd, SIOCGIFHWADDR, &request) == 0 &&
	       memcmp(request.ifr_hwaddr.sa_data, LINK_MAC_BYTES, sizeof(LINK_MAC_BYTES) - 1) == 0;
}

void network_init(struct network *network)
{
	autobuffer struct buffer requests = { 0 };

	network->fd = netlink_open(NETLINK_ROUTE);
	network->index = if_nametoindex(NETWORK_INTERFACE);
	if (!network->index || !is_our_link(network->fd)) {
		network->index = 0;
		return;
	}
	write_text_at(AT_FDCWD, "/proc/sys/net/ipv6/conf/" NETWORK_INTERFACE "/accept_ra", "0");
	rtnetlink_raise_link(&requests, network->index);
	netlink_exchange(network->fd, &requests, NULL, NULL);
}

int network_raise_firewall(struct network *network, struct error *err)
{
	if (!network->has_firewall && firewall_raise(err) < 0)
		return -1;
	network->has_firewall = true;
	return 0;
}

static struct cidr address_in(const struct wire_frame *start, enum wire_tag tag)
{
	struct wire_field field = wire_get(start, tag);

	return cidr_from_bytes(field.data, field.len);
}

static void change_address(struct network *network, struct cidr *current, struct cidr wanted,
			   const struct cidr *gateway)
{
	struct route way_out = { network->index, .to.family = wanted.family, .via = *gateway };
	autobuffer struct buffer requests = { 0 };

	if (cidr_equal(current, &wanted))
		return;
	if (current->family) {
		rtnetlink_address(&requests, RTM_DELADDR, network->index, current,
				  RT_SCOPE_UNIVERSE);
		if (!wanted.family)
			rtnetlink_route(&requests, RTM_DELROUTE,
					&(struct route){ network->index,
							 .to.family = current->family,
							 .via = *gateway });
		netlink_exchange(network->fd, &requests, NULL, NULL);
		stale_sockets_abort(current);
	}
	*current = wanted;
	if (!wanted.family)
		return;
	rtnetlink_address(&requests, RTM_NEWADDR, network->index, &wanted, RT_SCOPE_UNIVERSE);
	rtnetlink_route(&requests, RTM_NEWROUTE, &way_out);
	if (netlink_exchange(network->fd, &requests, NULL, NULL) < 0)
		log_line("give " NETWORK_INTERFACE " the address %s: %m", cidr_text(&wanted));
}

void network_apply(struct network *network, const struct wire_frame *start)
{
	struct cidr gateway = address_in(start, WIRE_TAG_GATEWAY);
	struct cidr ipv6 = address_in(start, WIRE_TAG_IPV6_ADDRESS);
	struct error err;

	if (!network->index || !gateway.family)
		return;
	/* The same one again keeps what the sandbox has made of the file. */
	if (!cidr_equal(&gateway, &network->gateway))
		identity_write_file("/etc/resolv.conf", "nameserver ", cidr_text(&gateway));
	network->gateway = gateway;
	if (ipv6.family && network_raise_firewall(network, &err) < 0) {
		log_line("%s; going without IPv6", err.text);
		ipv6 = (struct cidr){ 0 };
	}
	change_address(network, &network->ipv4, address_in(start, WIRE_TAG_IPV4_ADDRESS), &gateway);
	change_address(network, &network->ipv6, ipv6, &ipv6_gateway);
}
