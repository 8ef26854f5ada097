#include "api/programs/net/conntrack.h"

#include <sys/socket.h>

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>

#include "lib/base/cleanup.h"
#include "lib/net/netlink.h"

#define TYPE(message) (NFNL_SUBSYS_CTNETLINK << 8 | (message))
/* Each that has gone by itself is answered with an error, and those must fit in the socket. */
#define BATCH_SIZE (8 * KIB)

struct purge {
	bool (*is_chosen)(void *context, const struct cidr *address);
	void *context;
	int delete_fd;
	struct buffer deletions;
	int code;
};

static size_t begin(struct buffer *out, uint16_t type, uint16_t flags, uint8_t family)
{
	return netlink_begin(out, type, flags, &(struct nfgenmsg){ .nfgen_family = family },
			     sizeof(struct nfgenmsg));
}

static bool has_chosen(const struct purge *purge, struct netlink_span tuple, uint16_t type)
{
	struct netlink_span bytes = netlink_find(netlink_find(tuple, CTA_TUPLE_IP), type);
	struct cidr address = cidr_from_bytes(bytes.data, bytes.len);

	return address.family && purge->is_chosen(purge->context, &address);
}

static void send_deletions(struct purge *purge)
{
	if (netlink_exchange(purge->delete_fd, &purge->deletions, NULL, NULL) < 0 &&
	    errno != ENOENT)
		purge->code = errno;
}

static void on_connection(void *context, const struct nlmsghdr *found)
{
	struct purge *purge = context;
	struct netlink_span attributes = netlink_attributes(found, sizeof(struct nfgenmsg));
	struct netlink_span tuple = netlink_find(attributes, CTA_TUPLE_ORIG);
	struct netlink_span zone = netlink_find(attributes, CTA_ZONE);
	uint8_t family = ((const struct nfgenmsg *)NLMSG_DATA(found))->nfgen_family;

	if (!has_chosen(purge, tuple, family == AF_INET ? CTA_IP_V4_SRC : CTA_IP_V6_SRC) &&
	    !has_chosen(purge, tuple, family == AF_INET ? CTA_IP_V4_DST : CTA_IP_V6_DST))
		return;

	size_t message = begin(&purge->deletions, TYPE(IPCTNL_MSG_CT_DELETE), 0, family);

	netlink_put(&purge->deletions, CTA_TUPLE_ORIG | NLA_F_NESTED, tuple.data, tuple.len);
	if (zone.data)
		netlink_put(&purge->deletions, CTA_ZONE, zone.data, zone.len);
	netlink_end(&purge->deletions, message);
	if (purge->deletions.len >= BATCH_SIZE)
		send_deletions(purge);
}

int conntrack_purge(bool (*is_chosen)(void *context, const struct cidr *address), void *context)
{
	/* They last, since closing one waits for a grace period in the kernel. */
	static int dump_fd = -1, delete_fd = -1;

	if (dump_fd < 0) {
		dump_fd = netlink_open(NETLINK_NETFILTER);
		delete_fd = netlink_open(NETLINK_NETFILTER);
	}
	struct purge purge = { is_chosen, context, .delete_fd = delete_fd };
	autobuffer struct buffer request = { 0 };

	netlink_end(&request, begin(&request, TYPE(IPCTNL_MSG_CT_GET), NLM_F_DUMP, AF_UNSPEC));
	if (netlink_exchange(dump_fd, &request, on_connection, &purge) < 0)
		purge.code = errno;
	send_deletions(&purge);
	buffer_free(&purge.deletions);
	if (purge.code || delete_fd < 0) { /* an answer may be left in either */
		close_fd(&dump_fd);
		close_fd(&delete_fd);
	}
	errno = purge.code;
	return purge.code ? -1 : 0;
}
