/* Creating and forking sandboxes for a request. */
#pragma once

#include "api/routes/router.h"
#include "api/sandbox/waiter.h"

/* One that ends with the request. body describes it. On failure this answers and gives false. */
bool creation_start_ephemeral(struct request *request, json_t *body, struct sandbox_row *row,
			      struct waiter *waiter);
