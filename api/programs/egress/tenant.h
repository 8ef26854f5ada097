/* A sandbox as this program knows it: its rules, its connections and its log. */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

#include "api/model/egress_protocol.h"
#include "api/model/network/net_log.h"
#include "api/programs/egress/rules/rules.h"

#define TENANT_CONNECTIONS_MAX 1024
#define TENANT_REQUESTS_MAX 1024
/* In buffers, the kernel's too. Beyond it, the connections that hold most are cut. */
#define TENANT_MEMORY_MAX (256 * MIB)

struct tenant {
	LIST_ENTRY(tenant) link;
	char id[MACHINE_ID_SIZE];
	struct cidr addresses[2];
	struct rules rules;
	bool is_gone; /* it is then off the list, and lasts until its connections have ended */

	LIST_HEAD(, connection) connections;
	unsigned connection_count, request_count;
	size_t decoder_memory;
	struct event *sweep;

	/* Once it has had its share of the loop, its connections wait in line for the next pass. */
	uint64_t spent_ns;
	TAILQ_HEAD(, connection) line;
	struct event *next_turn;
	bool is_taking_turn;

	json_t *records; /* that the daemon does not have yet */
	struct event *report;
	uint64_t paid_until_ns;
};

struct tenant *tenant_find(const struct cidr *address);
/* Adds it if need be, and judges its connections anew. Takes description over. */
struct tenant *tenant_update(const struct egress_message *message, struct node_rules *node,
			     json_t *description);
/* Cuts its connections. */
void tenant_remove(struct tenant *tenant);

void tenant_add_connection(struct tenant *tenant, struct connection *connection);
/* That may free the tenant. */
void tenant_drop_connection(struct tenant *tenant, struct connection *connection);
/* False if the connection has to wait. It is then pumped when its turn comes. */
bool tenant_has_time_for(struct tenant *tenant, struct connection *connection);
/* For its network log. */
void tenant_note(struct tenant *tenant, struct net_event event);
