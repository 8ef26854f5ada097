/*
 * An inspection sends a name or a URL of the code's choice to the outside. So code that has read
 * anything of its account's makes none afterwards.
 */
#pragma once

#include "api/daemon.h"

struct outflow {
	int64_t account;
	bool has_read_account;
	bool has_read_own_port; /* with a token that the daemon has added */
};

/* Notes what the call will read. Gives the reason if it must not be made, and otherwise NULL. */
const char *outflow_judge(struct outflow *outflow, struct daemon *daemon, const json_t *operation,
			  const json_t *input);
