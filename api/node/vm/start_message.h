#pragma once

#include "api/node/node.h"

/*
 * Gives the guest fresh entropy, the time, and this sandbox's identity, addresses and environment,
 * and thaws its commands. A new one gets SSH host keys of its own too. For a job.
 */
int agent_start(struct machine *machine, const struct sandbox_row *sandbox, bool is_new,
		struct error *err);
