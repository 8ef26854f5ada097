/*
 * An inspection sends a name or a URL of the code's choice to the outside. So code that has read
 * anything of its account's makes none afterwards.
 */
#pragma once

#include "api/core/call.h"

struct outflow {

	bool has_read_account;
	bool has_read_own_port; /* with a token that the daemon has added */
};

/* Notes what the call will read. Gives the reason if it must not be made, and otherwise NULL. */
const char *outflow_judge(struct outflow *outflow, const struct call *outer,
			  const struct operation *operation, const json_t *input);
