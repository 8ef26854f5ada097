#include "api/programs/net/neighbours.h"

#include <fcntl.h>
#include <linux/netconf.h>
#include <linux/rtnetlink.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "api/programs/net/forwarding.h"
#include "api/programs/net/obstacles.h"
#include "api/programs/net/rule_order.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/net/netlink.h"

/* A firewall changes in many steps, and looking after each would keep sandboxes' starts waiting. */
#define REVIEW_DELAY_MS 500
#define FIREWALLD_WAIT_MS 60000
/* It takes no request in the middle of a reload. */
#define FIREWALLD_TRIES 3

/* In its running configuration only, so that nothing of ours outlasts us there. */
static void ask_firewalld(struct neighbours *neighbours, const struct node *node, const char *verb)
{
	autofree char *change = xasprintf("--%s-interface=%s-+", verb, node->anchor);
	pid_t pid = fork();

	if (pid == 0) {
		dup2(open("/dev/null", O_RDWR), STDIN_FILENO);
		dup2(STDIN_FILENO, STDOUT_FILENO);
		execle("/usr/bin/firewall-cmd", "firewall-cmd", "--zone=trusted", change, NULL,
		       (char *[]){ "PATH=/usr/sbin:/usr/bin", NULL });
		log_line("run firewall-cmd: %m");
		_exit(1);
	}
	neighbours->firewalld_pidfd = pid < 0 ? -1 : pidfd_open(pid, 0);
	neighbours->firewalld_tries++;
}

/* False if it is still at work. */
static bool await_firewalld(struct neighbours *neighbours, uint64_t ms)
{
	siginfo_t ignored;

	if (neighbours->firewalld_pidfd < 0)
		return true;
	if (wait_for_fd(neighbours->firewalld_pidfd, POLLIN, clock_deadline(ms)) < 0)
		return false;
	waitid(P_PIDFD, neighbours->firewalld_pidfd, &ignored, WEXITED);
	close_fd(&neighbours->firewalld_pidfd);
	return true;
}

static void review_soon(struct neighbours *neighbours)
{
	neighbours->review_ns = neighbours->review_ns ?: clock_deadline(REVIEW_DELAY_MS);
}

static void make_way(struct neighbours *neighbours, const struct node *node)
{
	if (await_firewalld(neighbours, 0)) {
		neighbours->tables_have_changed =
			obstacles_clear(node) && neighbours->firewalld_tries < FIREWALLD_TRIES;
		if (neighbours->tables_have_changed)
			ask_firewalld(neighbours, node, "add");
	}
}

int neighbours_meet(struct neighbours *neighbours, const struct node *node, struct error *err)
{
	struct sockaddr_nl groups = { AF_NETLINK, .nl_groups = BIT(RTNLGRP_IPV4_NETCONF - 1) |
							       BIT(RTNLGRP_IPV6_NETCONF - 1) |
							       BIT(RTNLGRP_IPV4_RULE - 1) |
							       BIT(RTNLGRP_IPV6_RULE - 1) };

	neighbours->routing_fd = netlink_open(NETLINK_ROUTE);
	if (bind(neighbours->routing_fd, (struct sockaddr *)&groups, sizeof(groups)) < 0)
		return error_set(err, errno, "watch the host's forwarding");
	make_way(neighbours, node);
	await_firewalld(neighbours, FIREWALLD_WAIT_MS);
	review_soon(neighbours);
	return 0;
}

void neighbours_note_change(struct neighbours *neighbours)
{
	neighbours->firewalld_tries = 0;
	neighbours->tables_have_changed = true;
	review_soon(neighbours);
}

struct reading {
	struct neighbours *neighbours;
	const struct node *node;
};

static void on_notice(void *context, const struct nlmsghdr *message)
{
	const struct reading *reading = context;
	struct netlink_span attributes = netlink_attributes(message, sizeof(struct netconfmsg));

	if (message->nlmsg_type == RTM_NEWRULE)
		rule_order_repair(reading->node, message);
	else if (message->nlmsg_type == RTM_NEWNETCONF &&
		 (int)netlink_u32(netlink_find(attributes, NETCONFA_IFINDEX)) ==
			 NETCONFA_IFINDEX_ALL)
		review_soon(reading->neighbours);
}

void neighbours_read_routing(struct neighbours *neighbours, const struct node *node)
{
	if (netlink_drain(neighbours->routing_fd, on_notice,
			  &(struct reading){ neighbours, node }) < 0)
		review_soon(neighbours);
}

bool neighbours_review(struct neighbours *neighbours, struct node *node)
{
	bool guarded_ipv4 = node->guards_ipv4, guarded_ipv6 = node->guards_ipv6;
	struct error err;

	neighbours->review_ns = 0;
	if (neighbours->tables_have_changed)
		make_way(neighbours, node);
	if (forwarding_plan(node, &err) < 0)
		log_line("%s", err.text);
	/* For IPv6, nothing tells of a change from one kind of on to the other. */
	if (neighbours->tables_have_changed || node->guards_ipv6)
		review_soon(neighbours);
	return node->guards_ipv4 != guarded_ipv4 || node->guards_ipv6 != guarded_ipv6;
}

void neighbours_leave(struct neighbours *neighbours, const struct node *node)
{
	if (await_firewalld(neighbours, FIREWALLD_WAIT_MS) && obstacles_put_back(node)) {
		ask_firewalld(neighbours, node, "remove");
		await_firewalld(neighbours, FIREWALLD_WAIT_MS);
	}
}
