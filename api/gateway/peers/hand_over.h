/* Passes a client's whole connection on to another node, which serves it as if it were its own. */
#pragma once

#include "api/core/cluster/reach.h"
#include "api/http/server.h"

/* A frame's "to". */
#define HAND_TO_API "api"
#define HAND_TO_PORTS "ports"
#define HAND_TO_SSH "ssh"

struct handing {
	struct core *core;
	const char *to;
	http_handler *again; /* that serves it here, with the core as its context */
	void (*refuse)(struct exchange *exchange, const struct error *why);
};

/*
 * For a request whose head has just come. Both give false if this node is to serve it, as it always
 * is on a machine that stands alone. With the second, the same text always leads to the same node.
 */
bool hand_over_for_sandbox(const struct handing *handing, struct exchange *exchange, const char *id,
			   bool wakes);
bool hand_over_by_text(const struct handing *handing, struct exchange *exchange, const char *text);
