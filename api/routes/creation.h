/* Creating a sandbox for a request, which is told of progress if it wants events. */
#pragma once

#include "api/routes/router.h"
#include "api/sandbox/waiter.h"

/* body describes the sandbox. If it cannot be started, this answers and gives false. */
bool creation_start(struct request *request, json_t *body, bool ephemeral, struct sandbox_row *row,
		    struct waiter *waiter);
void creation_report_progress(struct exchange *exchange, const char *message);
