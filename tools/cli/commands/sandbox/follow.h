/* Following a command in a sandbox: its output comes here, and our input and signals go there. */
#pragma once

#include "tools/cli/client/client.h"

struct follow_options {
	bool sends_stdin;
	bool has_terminal;
	bool owns_sandbox; /* which goes when we do, so there is no coming back */
	bool only_watches; /* an interrupt ends us, and not the command */
	uint64_t offsets[2];
};

/* False for /dev/null, which is not worth a connection. */
bool follow_has_stdin(void);
/* Makes the call, which must answer with a command's events. Gives the exit status, or -1. */
int follow_command(const struct client *client, struct call *call,
		   const struct follow_options *options, struct error *err);
