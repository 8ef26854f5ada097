/* What the operations on files share. */
#pragma once

#include "api/core/guest/agent_request.h"

/* Adds the input's paths, user, mode and flags to the request's frame, and starts that. */
void file_request_start(struct agent_request *request, struct call *call);
/* For on_connected, and for each sign of progress: the agent has 10 minutes until the next. */
void file_request_renew_timeout(struct agent_request *request);
