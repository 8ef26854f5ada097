#include "api/routes/pending.h"

#include <stdlib.h>

#include "lib/base/alloc.h"

static void on_progress(struct waiter *waiter, const char *message)
{
	answer_progress(container_of(waiter, struct pending, waiter)->exchange, message);
}

static void on_done(struct waiter *waiter, const struct error *failure)
{
	struct pending *pending = container_of(waiter, struct pending, waiter);

	if (failure)
		answer_failure(pending->exchange, failure);
	else
		pending->answer(pending);
	free(pending);
}

static void on_abandoned(struct exchange *exchange)
{
	struct pending *pending = exchange->context;

	waiter_cancel(&pending->waiter);
	free(pending);
}

struct waiter *pending_begin(const struct request *request, const char *subject,
			     void (*answer)(struct pending *pending))
{
	static const struct exchange_ops ops = { .on_abandoned = on_abandoned };
	struct pending *pending = xcalloc(1, sizeof(*pending));

	*pending = (struct pending){ { on_progress, .on_done = on_done },
				     request->daemon,
				     request->exchange,
				     request->account,
				     .answer = answer };
	snprintf(pending->subject, sizeof(pending->subject), "%s", subject);
	request->exchange->ops = &ops;
	request->exchange->context = pending;
	return &pending->waiter;
}
