/* Where a pull may connect: by the rules of lib/net/destination.h, and to an operator's registry.
 */
#pragma once

#include "api/programs/common/guard.h"
#include "lib/net/cidr.h"

struct reach {
	const json_t *rules; /* may be NULL */
	/* The registry that an operator names may be internal, and the machine's proxy is used. */
	bool is_operators;
	/* Where it first answered, so that its name cannot be pointed elsewhere afterwards. */
	char registry_address[CIDR_TEXT_SIZE];
};

/* Runs the transfer that curl is set up for. is_refused is set if the rules have stopped it. */
CURLcode reach_perform(struct reach *reach, CURL *curl, const char *url, bool is_registry,
		       bool *is_refused);
