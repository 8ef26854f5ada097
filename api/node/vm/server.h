/* The commands that begin with a boot: a ready image's server, and the image's entrypoint. */
#pragma once

#include "api/node/node.h"

/* For the start message. The agent starts each once in a boot. */
void server_put(struct buffer *fields, const struct sandbox_spec *spec);
/* Job. For a guest that has booted and has had that message. With no server it does nothing. */
int server_await(const struct machine *machine, struct error *err);
