/*
 * A guest's connection, and ours to the server in its place. Its first bytes tell the name. It is
 * then refused, passed through untouched, or relayed a request at a time.
 */
#pragma once

#include "api/programs/egress/link/leg.h"
#include "api/programs/egress/parse/sniff.h"
#include "api/programs/egress/rules/verdict.h"
#include "api/programs/egress/secrets/host_secrets.h"
#include "api/programs/egress/tenant.h"

/* One for each version of HTTP. It takes from the legs' in, and adds to their out. */
struct relay_ops {
	void *(*open)(struct connection *connection);
	bool (*step)(void *relay); /* false if there was nothing to do */
	size_t (*memory)(const void *relay);
	void (*close)(void *relay);
};

extern const struct relay_ops http1_relay, http2_relay;

struct connection {
	LIST_ENTRY(connection) link;
	struct tenant *tenant;
	struct target target;
	struct sniffed first;
	struct verdict verdict;
	bool is_judged, is_relayed;

	enum {
		GUEST_SNIFFED,
		GUEST_WAITS, /* for the server */
		GUEST_SHAKES_HANDS,
		GUEST_PASSES,
		GUEST_RELAYED,
		GUEST_LINGERS, /* until it has taken the last bytes */
		GUEST_DONE,
		GUEST_CUT,
	} stage;
	enum {
		SERVER_NONE,
		SERVER_DIALLED,
		SERVER_SHAKES_HANDS,
		SERVER_READY,
	} server_stage;
	struct leg guest, server;
	struct dial *dial;
	char dialled[sizeof(((struct place *)0)->name)]; /* the name, if it went by one */
	struct cidr reached;				 /* or none */
	/* Why it has no server: the verdict's refusal, or what went wrong. */
	char trouble[REASON_SIZE];
	bool is_refused;

	const struct relay_ops *relay_ops;
	void *relay;
	struct host_secrets secrets;
	LIST_HEAD(, exchange) exchanges;

	struct event *deadline, *again;
	TAILQ_ENTRY(connection) in_line;
	bool is_in_line;
	uint64_t sent, received; /* of one that passes */
	size_t memory;		 /* for its tenant's sweep */
};

/* Takes fd over. Nothing more happens within this call. */
void connection_start(struct tenant *tenant, int fd, const struct target *target);
/* Does what it can. Only this frees a connection, so nothing that it calls has to fear that. */
void connection_pump(struct connection *connection);
/* After a change to its tenant's rules. */
void connection_review(struct connection *connection);
/* Resets both sides, from the loop. With a verdict, that is noted in the log. */
void connection_cut(struct connection *connection, const char *verdict, const char *reason);
size_t connection_memory(const struct connection *connection);

/* For relays */

/* Once its target has the name. It then has a server on the way, or its trouble. */
void connection_judge(struct connection *connection);
/* The guest gets what has been written, and then the end. */
void connection_finish(struct connection *connection);
/* Whether plain HTTP goes to the operator's proxy, which needs whole URLs. */
bool connection_ends_at_proxy(const struct connection *connection);
/* Fills in where it has gone. */
void connection_note(struct connection *connection, struct net_event event);
