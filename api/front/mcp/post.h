/* One POST to /mcp. It gathers the answers to its messages, and sends them when all are in. */
#pragma once

#include "api/core/call.h"

struct post;

/* Whoever holds it may still add an answer. It starts with one holder. */
struct post *post_new(struct call *call, bool is_batch);
struct post *post_hold(struct post *post);
void post_release(struct post *post);

/* Takes message over, which is NULL for a request that was cancelled. A batch ignores status. */
void post_add_answer(struct post *post, unsigned status, json_t *message);
/* Takes message over. It goes out at once, if the client takes a stream of events. */
void post_notify(struct post *post, json_t *message);
