/* Requests about a directory whose answers are streams of events: its whole tree, and its changes.
 */
#include <sys/stat.h>

#include "api/core/guest/file_entry.h"
#include "api/core/guest/file_request.h"
#include "api/node/node.h"

/* Takes event over, which is NULL if the frame made no sense. */
static void pass_on(struct agent_request *request, const struct wire_frame *frame, json_t *event)
{
	struct call *call = request->call;

	if (frame->type == WIRE_OK) {
		json_decref(event);
		call_event(call, json_pack("{ss}", "type", "end"));
		call_end(call);
		agent_request_end(request);
	} else if (event) {
		call_event(call, event);
		agent_link_hold(request->link, call_is_congested(call));
	} else {
		agent_request_fail_on_nonsense(request);
	}
}

static void on_entry(struct agent_request *request, const struct wire_frame *frame)
{
	json_t *entry =
		frame->type == WIRE_ITEM && file_entry_is_below(wire_get(frame, WIRE_TAG_NAME))
			? file_entry_to_json(request->call, frame)
			: NULL;

	file_request_renew_timeout(request);
	pass_on(request, frame,
		entry ? json_pack("{ss so}", "type", "entry", "entry", entry) : NULL);
}

void op_list_tree(struct call *call)
{
	static const struct agent_request_ops ops = { on_entry,
						      .on_connected = file_request_renew_timeout };

	file_request_start(agent_request_new(&ops, WIRE_LIST_TREE), call);
}

static json_t *change_to_json(const struct call *call, const struct wire_frame *item)
{
	static const char *const names[] = {
		[WIRE_CREATED] = "created",   [WIRE_MODIFIED] = "modified",
		[WIRE_REMOVED] = "removed",   [WIRE_ATTRIBUTES] = "attributes",
		[WIRE_CHANGES_LOST] = "lost", [WIRE_MOVED_AWAY] = "movedAway",
	};
	uint64_t change = wire_get_number(item, WIRE_TAG_CHANGE);
	struct wire_field path = wire_get(item, WIRE_TAG_NAME);

	if (change == WIRE_WATCHING)
		return json_pack("{ss}", "type", "watching");
	if (change >= ARRAY_SIZE(names) ||
	    (change == WIRE_MOVED_AWAY && !given(call->input, "asE2b")) ||
	    (change != WIRE_CHANGES_LOST && !file_entry_is_below(path)))
		return NULL;

	json_t *event =
		json_pack("{ss ss ss sb}", "type", "change", "change", names[change], "path", "",
			  "directory", S_ISDIR(wire_get_number(item, WIRE_TAG_MODE)));

	if (change != WIRE_CHANGES_LOST)
		bytes_into_json(event, "path", path);
	if (given(call->input, "asE2b") && wire_get(item, WIRE_TAG_PATH).data)
		json_object_set_new(event, "entry", file_entry_to_json(call, item));
	return event;
}

static void on_change(struct agent_request *request, const struct wire_frame *frame)
{
	agent_link_set_timeout(request->link, 0);
	pass_on(request, frame,
		frame->type == WIRE_ITEM ? change_to_json(request->call, frame) : NULL);
}

void op_watch_files(struct call *call)
{
	static const struct agent_request_ops ops = { on_change,
						      .on_connected = file_request_renew_timeout };

	file_request_start(agent_request_new(&ops, WIRE_WATCH), call);
}
