/* Gets a socket to a server: resolves its name, has each address judged, and tries them in turn. */
#pragma once

#include "api/programs/egress/rules/verdict.h"

struct dial_order {
	struct place server;
	bool is_operators;     /* so its name may be in /etc/hosts, or under a search domain */
	struct cidr favourite; /* of its addresses, the one to try first */
	const struct upstream_proxy *proxy; /* or NULL */
	bool ends_at_proxy;		    /* for plain HTTP, which takes no CONNECT */

	bool (*permits)(void *context, const struct cidr *address, char reason[REASON_SIZE]);
	void (*wake)(void *context);
	void *context;
};

struct dial_result {
	int fd;		     /* or -1, with the reason */
	struct cidr address; /* none if only the proxy knows it */
	bool is_refusal;
	char reason[REASON_SIZE];
};

struct dial;

struct dial *dial_start(const struct dial_order *order);
/* After each wake. True, once, when it has the result. */
bool dial_step(struct dial *dial, struct dial_result *result);
/* Which may be NULL. */
void dial_free(struct dial *dial);
