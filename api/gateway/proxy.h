/* The HTTPS server for hosted ports. It logs no request, so no token can reach the log. */
#pragma once

#include "api/core/core.h"
#include "api/http/server.h"

void proxy_start(struct core *core, int listen_fd);
/* context is the core. */
http_handler proxy_on_request;
