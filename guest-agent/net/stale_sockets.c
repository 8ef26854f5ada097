#include "guest-agent/net/stale_sockets.h"

#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/net/netlink.h"

#define TABLE_MAX (16 * MIB)
#define OPEN_STATES \
	(BIT(TCP_ESTABLISHED) | BIT(TCP_SYN_SENT) | BIT(TCP_FIN_WAIT1) | BIT(TCP_FIN_WAIT2))

/* "0100007F:0050": the address is in words, as they lie in memory. Gives what follows. */
static char *read_end(char *text, uint32_t address[4], uint16_t *port)
{
	text += strspn(text, " ");
	for (unsigned i = 0; i < 4 && strspn(text, "0123456789ABCDEF") >= 8; i++, text += 8) {
		char word[9] = "";

		address[i] = strtoul(memcpy(word, text, 8), NULL, 16);
	}
	*port = htons(strtoul(text + (*text == ':'), &text, 16));
	return text;
}

static bool is_from(const struct inet_diag_req_v2 *socket, const struct cidr *address)
{
	const uint32_t *source = socket->id.idiag_src;
	bool is_mapped = socket->sdiag_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(source);
	struct cidr own =
		is_mapped ? cidr_from_bytes(source + 3, 4)
			  : cidr_from_bytes(source, socket->sdiag_family == AF_INET ? 4 : 16);

	return cidr_equal(&own, address);
}

/* They are found in /proc, since asking by netlink loads modules and most forks have none. */
static void abort_in(const char *path, int family, const struct cidr *address)
{
	autobuffer struct buffer table = { 0 }, request = { 0 };
	autoclose int fd = -1;

	read_file_at(AT_FDCWD, path, &table, TABLE_MAX);
	for (char *rest = table.data, *line; (line = strsep(&rest, "\n"));) {
		struct inet_diag_req_v2 socket = { family, IPPROTO_TCP,
						   .id.idiag_cookie = { INET_DIAG_NOCOOKIE,
									INET_DIAG_NOCOOKIE } };

		if (!(line = strchr(line, ':')))
			continue;
		line = read_end(line + 1, socket.id.idiag_src, &socket.id.idiag_sport);
		line = read_end(line, socket.id.idiag_dst, &socket.id.idiag_dport);
		if (!(OPEN_STATES & BIT(strtoul(line, NULL, 16) % 64)) ||
		    !is_from(&socket, address))
			continue;
		if (fd < 0)
			fd = netlink_open(NETLINK_SOCK_DIAG);
		netlink_end(&request,
			    netlink_begin(&request, SOCK_DESTROY, 0, &socket, sizeof(socket)));
		netlink_exchange(fd, &request, NULL, NULL);
	}
}

void stale_sockets_abort(const struct cidr *address)
{
	if (address->family == AF_INET)
		abort_in("/proc/net/tcp", AF_INET, address);
	abort_in("/proc/net/tcp6", AF_INET6, address);
}
