/*
 * A request that the agent answers with ITEM frames and then OK. They are checked and gathered, up
 * to a count and a size, so no agent can make an answer grow without bound.
 */
#pragma once

#include "api/core/guest/agent_request.h"

struct agent_items;

struct agent_items_ops {
	/* NULL for one that makes no sense. */
	json_t *(*to_json)(struct agent_items *list, const struct wire_frame *item);
	/* The answer's body. If this is NULL, there must be one item, and that is the body. */
	json_t *(*to_answer)(struct agent_items *list, bool has_more);
};

struct agent_items {
	struct agent_request request;
	const struct agent_items_ops *ops;
	json_t *items;
	size_t limit, bytes;
	struct buffer last_name; /* for to_json, in a list that is sorted */
};

/* The caller finishes the frame in request.frames, and starts that. */
struct agent_items *agent_items_new(const struct agent_items_ops *ops, enum wire_type type,
				    size_t limit);

/* A number field, cut to what every JSON reader holds exactly. */
json_int_t item_number(const struct wire_frame *item, enum wire_tag tag);
json_t *item_time(const struct wire_frame *item);
/* The ARG fields as text, or NULL if there is more of them than an agent may send. */
json_t *item_arguments(const struct wire_frame *item);
/* Fields of the form NAME=VALUE as an object: the first 256 of them. */
json_t *item_pairs(const struct wire_frame *item, enum wire_tag tag);
/* Text of up to 4 KiB, or NULL. */
json_t *item_text(const struct wire_frame *item, enum wire_tag tag);
