/* A request whose answer waits for work that goes on in the background. */
#pragma once

#include "api/routes/router.h"
#include "api/sandbox/waiter.h"

struct pending {
	struct waiter waiter;
	struct daemon *daemon;
	struct exchange *exchange;
	int64_t account;
	char subject[IMAGE_NAME_MAX + 1]; /* the id or the name of what the answer describes */
	void (*answer)(struct pending *pending);
};

/*
 * Gives what to hand to the work. A failure is answered here, and success by answer. If the client
 * leaves first, the waiter is cancelled.
 */
struct waiter *pending_begin(const struct request *request, const char *subject,
			     void (*answer)(struct pending *pending));
