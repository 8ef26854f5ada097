/*
 * One daemon's part of the host's network. Several daemons can share a host: each is an instance,
 * with a table, a subnet and TAP names of its own.
 */
#pragma once

#include <net/if.h>

#include "api/model/addresses.h"
#include "lib/base/unixsock.h"

#define INSTANCES_MAX 8
#define ANY_TAP "sbx*"

/*
 * A TAP's mode is its device group, which rules can match. That takes no change to the table, and
 * outlasts one. Any other group is closed.
 */
#define GROUP_SPARE (NET_ALLOW_LIST + 1)
#define GROUP_OF(node, mode) (0x53420000u + 4 * (node)->instance + (mode))

struct node {
	struct net_settings settings;
	struct net_facts facts;
	unsigned instance;
	char anchor[8]; /* "sbx0": a TAP that holds the gateway's address, and the instance */
	char table[16];
	int anchor_fd;
	int route_fd;
	int from_guest_filter, to_guest_filter;
	struct attached_watch closed; /* where no sandbox may go */
	int ipv6_link;		      /* the interface that the prefix is on, or 0 */
	struct fd_list sockets;	      /* as enum net_socket has them */
	uint16_t ports[NET_SOCKETS];
	bool guards_ipv4, guards_ipv6; /* forwarding is on only because we need it */
};

/* Takes the instance that the data folder had last, or a free one. */
int node_open(struct node *node, struct error *err);
/* Where guests' IPv6 connections are led. No guest ever sees it. */
struct cidr node_ipv6_gateway(const struct node *node);
/* Once no TAP of ours is left. */
void node_close(struct node *node);
