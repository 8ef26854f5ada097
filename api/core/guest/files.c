/* The names in a sandbox's directories: list, stat, move, remove and mkdir. */
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "api/core/guest/agent_items.h"
#include "api/core/guest/file_entry.h"
#include "api/core/guest/file_request.h"
#include "api/core/unlisted.h"

#define PAGE_MAX 1000

static json_t *entry_to_json(struct agent_items *list, const struct wire_frame *item)
{
	struct wire_field name = wire_get(item, WIRE_TAG_NAME);

	if (name.len > NAME_MAX || (name.len > 1 && memchr(name.data, '/', name.len)))
		return NULL;
	return file_entry_to_json(list->request.call, item);
}

/* Clients join these names to paths of their own, and count on each page to move on. */
static json_t *child_to_json(struct agent_items *list, const struct wire_frame *item)
{
	autofree char *name = wire_get_text(item, WIRE_TAG_NAME);

	if (!name || strchr(name, '/') || text_equal(name, ".") || text_equal(name, "..") ||
	    strcmp(name, buffer_text(&list->last_name)) <= 0)
		return NULL;
	buffer_free(&list->last_name);
	buffer_append(&list->last_name, name, strlen(name));
	return entry_to_json(list, item);
}

/* A cursor is the last name in hexadecimal, which any client can put in a URL. */
static json_t *page_to_answer(struct agent_items *list, bool has_more)
{
	autobuffer struct buffer cursor = { 0 };

	for (size_t i = 0; has_more && i < list->last_name.len; i++)
		buffer_printf(&cursor, "%02x", (uint8_t)list->last_name.data[i]);
	return json_pack("{sO ss?}", "entries", list->items, "nextCursor", cursor.data);
}

void op_list_files(struct call *call)
{
	static const struct agent_items_ops ops = { child_to_json, page_to_answer };
	struct agent_items *list =
		agent_items_new(&ops, WIRE_LIST_FILES, number_or(call->input, "limit", PAGE_MAX));

	for (const char *digits = text_field(call->input, "cursor"); *digits; digits += 2)
		buffer_append(&list->last_name,
			      &(char){ strtoul((char[]){ digits[0], digits[1], '\0' }, NULL, 16) },
			      1);
	wire_put_text(&list->request.frames, WIRE_TAG_AFTER, buffer_text(&list->last_name));
	/* One more than asked for shows whether there is another page. */
	wire_put_number(&list->request.frames, WIRE_TAG_LIMIT, list->limit + 1);
	file_request_start(&list->request, call);
}

void op_stat_file(struct call *call)
{
	static const struct agent_items_ops ops = { .to_json = entry_to_json };

	file_request_start(&agent_items_new(&ops, WIRE_STAT_FILE, 1)->request, call);
}

static void change(struct call *call, enum wire_type type)
{
	static const struct agent_request_ops ops = { agent_request_confirm,
						      .on_connected = file_request_renew_timeout };

	file_request_start(agent_request_new(&ops, type), call);
}

void op_move_file(struct call *call)
{
	change(call, WIRE_MOVE_FILE);
}

void op_remove_file(struct call *call)
{
	change(call, WIRE_REMOVE_FILE);
}

void op_make_directory(struct call *call)
{
	change(call, WIRE_MAKE_DIRECTORY);
}

void op_change_file(struct call *call)
{
	change(call, WIRE_CHANGE_FILE);
}
