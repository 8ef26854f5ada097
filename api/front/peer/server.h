/* Serves the other nodes of a cluster: their calls, and the connections that they pass on. */
#pragma once

#include "api/core/core.h"

void peer_server_start(struct core *core, int listen_fd);
