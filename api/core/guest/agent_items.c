#include "api/core/guest/agent_items.h"

#include <limits.h>

/* Of the frames behind one answer, where each argument counts for what its JSON value costs. */
#define ITEMS_BYTES_MAX (4 * MIB)
#define PAIRS_MAX 256
#define ARGUMENT_COST 64
#define EXACT_NUMBER_MAX (BIT(53) - 1)

static void finish(struct agent_items *list, bool has_more)
{
	if (!list->ops->to_answer && (has_more || !json_array_size(list->items))) {
		agent_request_fail_on_nonsense(&list->request);
		return;
	}
	json_t *answer = list->ops->to_answer ? list->ops->to_answer(list, has_more)
					      : json_incref(json_array_get(list->items, 0));

	/* A job may get the answer, and then has it to itself. */
	json_decrefp(&list->items);
	call_give(list->request.call, answer);
	agent_request_end(&list->request);
}

static void on_frame(struct agent_request *request, const struct wire_frame *frame)
{
	struct agent_items *list = container_of(request, struct agent_items, request);
	bool is_full = json_array_size(list->items) == list->limit || list->bytes > ITEMS_BYTES_MAX;
	json_t *item;

	if (frame->type == WIRE_OK || (frame->type == WIRE_ITEM && is_full)) {
		finish(list, frame->type == WIRE_ITEM);
	} else if (frame->type == WIRE_ITEM && (item = list->ops->to_json(list, frame))) {
		list->bytes +=
			frame->len + json_array_size(json_object_get(item, "argv")) * ARGUMENT_COST;
		json_array_append_new(list->items, item);
	} else {
		agent_request_fail_on_nonsense(request);
	}
}

static void on_free(struct agent_request *request)
{
	struct agent_items *list = container_of(request, struct agent_items, request);

	json_decref(list->items);
	buffer_free(&list->last_name);
}

struct agent_items *agent_items_new(const struct agent_items_ops *ops, enum wire_type type,
				    size_t limit)
{
	static const struct agent_request_ops request_ops = { on_frame, .on_free = on_free };
	struct agent_items *list = xcalloc(1, sizeof(*list));

	list->request.ops = &request_ops;
	list->ops = ops;
	list->items = json_array();
	list->limit = limit;
	wire_begin(&list->request.frames, type);
	return list;
}

json_int_t item_number(const struct wire_frame *item, enum wire_tag tag)
{
	return MIN(wire_get_number(item, tag), EXACT_NUMBER_MAX);
}

json_t *item_time(const struct wire_frame *item)
{
	char text[CLOCK_TEXT_SIZE];

	clock_format(wire_get_number(item, WIRE_TAG_TIME_NS), text);
	return json_string(text);
}

json_t *item_arguments(const struct wire_frame *item)
{
	autojson json_t *arguments = json_array();
	struct wire_field arg;

	for (size_t cursor = 0, total = 0; wire_next(item, WIRE_TAG_ARG, &cursor, &arg);) {
		total += arg.len + 1;
		if (total > WIRE_SHOWN_ARGS_MAX || memchr(arg.data, '\0', arg.len))
			return NULL;
		json_array_append_new(arguments, json_from_bytes(arg.data, arg.len));
	}
	return json_incref(arguments);
}

json_t *item_pairs(const struct wire_frame *item, enum wire_tag tag)
{
	json_t *pairs = json_object();
	struct wire_field field;

	for (size_t cursor = 0, count = 0;
	     count++ < PAIRS_MAX && wire_next(item, tag, &cursor, &field);) {
		autofree char *pair = xstrndup(field.data, MIN(field.len, PATH_MAX));
		char *value = pair;
		const char *name = strsep(&value, "=");

		json_object_set_new(pairs, name, json_from_text(value ?: ""));
	}
	return pairs;
}

json_t *item_text(const struct wire_frame *item, enum wire_tag tag)
{
	struct wire_field field = wire_get(item, tag);

	return field.data
		       ? json_from_bytes(field.data, strnlen(field.data, MIN(field.len, PATH_MAX)))
		       : NULL;
}
