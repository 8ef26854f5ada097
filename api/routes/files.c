/* The names in a sandbox's directories: list, stat, move, remove and mkdir. */
#include <inttypes.h>
#include <sys/stat.h>

#include "api/routes/agent_items.h"
#include "api/routes/bytes_json.h"
#include "api/routes/file_request.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define PAGE_MAX 1000

static const char *type_name(uint64_t mode)
{
	switch (mode & S_IFMT) {
	case S_IFREG:
		return "file";
	case S_IFDIR:
		return "directory";
	case S_IFLNK:
		return "symlink";
	case S_IFIFO:
		return "fifo";
	case S_IFSOCK:
		return "socket";
	case S_IFCHR:
	case S_IFBLK:
		return "device";
	default:
		return "other";
	}
}

static bool is_text(struct wire_field field, size_t max_len)
{
	return field.len && field.len <= max_len && !memchr(field.data, '\0', field.len);
}

static json_t *entry_to_json(struct agent_items *call, const struct wire_frame *item)
{
	struct wire_field name = wire_get(item, WIRE_TAG_NAME);
	struct wire_field target = wire_get(item, WIRE_TAG_TARGET);
	uint64_t mode = wire_get_number(item, WIRE_TAG_MODE);

	if (!is_text(name, NAME_MAX) || (name.len > 1 && memchr(name.data, '/', name.len)) ||
	    (target.data && !is_text(target, PATH_MAX - 1)))
		return NULL;

	json_t *entry = json_object();

	bytes_into_json(entry, "name", name);
	json_object_update_new(entry, json_pack("{ss sI so sI sI so}", "type", type_name(mode),
						"size", item_number(item, WIRE_TAG_SIZE), "mode",
						json_sprintf("%04" PRIo64, mode & ALLPERMS), "uid",
						item_number(item, WIRE_TAG_UID), "gid",
						item_number(item, WIRE_TAG_GID), "modifiedAt",
						item_time(item)));
	bytes_into_json(entry, "target", target);
	return entry;
}

/* Clients join these names to paths of their own, and count on each page to move on. */
static json_t *child_to_json(struct agent_items *call, const struct wire_frame *item)
{
	autofree char *name = wire_get_text(item, WIRE_TAG_NAME);

	if (!name || strchr(name, '/') || text_equal(name, ".") || text_equal(name, "..") ||
	    strcmp(name, buffer_text(&call->last_name)) <= 0)
		return NULL;
	buffer_free(&call->last_name);
	buffer_append(&call->last_name, name, strlen(name));
	return entry_to_json(call, item);
}

/* A cursor is the last name in hexadecimal, which any client can put in a URL. */
static json_t *page_to_answer(struct agent_items *call, bool has_more)
{
	autobuffer struct buffer cursor = { 0 };

	for (size_t i = 0; has_more && i < call->last_name.len; i++)
		buffer_printf(&cursor, "%02x", (uint8_t)call->last_name.data[i]);
	return json_pack("{sO ss?}", "entries", call->items, "nextCursor", cursor.data);
}

static void read_cursor(struct file_request *file, struct buffer *name)
{
	autobuffer struct buffer cursor = { 0 };

	if (!file_request_bytes(file, "cursor", 2 * NAME_MAX, &cursor))
		return;
	if (cursor.len % 2 || strspn(cursor.data, "0123456789abcdef") != cursor.len) {
		fields_fail(&file->fields, "cursor", "must be the previous page's nextCursor");
		return;
	}
	for (const char *digits = cursor.data; *digits; digits += 2) {
		char byte = strtoul((char[]){ digits[0], digits[1], '\0' }, NULL, 16);

		buffer_append(name, &byte, 1);
	}
}

void route_list_files(struct request *request)
{
	static const struct agent_items_ops ops = { child_to_json, page_to_answer };
	struct agent_items *call = agent_items_new(&ops, PAGE_MAX);
	struct buffer *frames = &call->request.frames;
	struct file_request file;

	file_request_begin(&file, request, &call->request, WIRE_LIST_FILES);
	file_request_put_path(&file, "path", WIRE_TAG_PATH);
	call->limit = fields_number(&file.fields, "limit", 1, PAGE_MAX, PAGE_MAX);
	read_cursor(&file, &call->last_name);
	wire_put_text(frames, WIRE_TAG_AFTER, buffer_text(&call->last_name));
	/* One more than asked for shows whether there is another page. */
	wire_put_number(frames, WIRE_TAG_LIMIT, call->limit + 1);
	file_request_start(&file);
}

void route_stat_file(struct request *request)
{
	static const struct agent_items_ops ops = { .to_json = entry_to_json };
	struct file_request file;

	file_request_begin(&file, request, &agent_items_new(&ops, 1)->request, WIRE_STAT_FILE);
	file_request_put_path(&file, "path", WIRE_TAG_PATH);
	file_request_put_flag(&file, "follow", WIRE_TAG_FOLLOW);
	file_request_start(&file);
}

static void begin_change(struct file_request *file, struct request *request, enum wire_type type)
{
	static const struct agent_request_ops ops = { agent_request_confirm,
						      .on_connected = file_request_renew_timeout };
	struct agent_request *call = xcalloc(1, sizeof(*call));

	call->ops = &ops;
	file_request_begin(file, request, call, type);
}

void route_move_file(struct request *request)
{
	struct file_request file;

	begin_change(&file, request, WIRE_MOVE_FILE);
	file_request_put_path(&file, "from", WIRE_TAG_PATH);
	file_request_put_path(&file, "to", WIRE_TAG_NEW_PATH);
	file_request_put_flag(&file, "overwrite", WIRE_TAG_OVERWRITE);
	file_request_start(&file);
}

void route_remove_file(struct request *request)
{
	struct file_request file;

	begin_change(&file, request, WIRE_REMOVE_FILE);
	file_request_put_path(&file, "path", WIRE_TAG_PATH);
	file_request_put_flag(&file, "recursive", WIRE_TAG_RECURSIVE);
	file_request_start(&file);
}

void route_make_directory(struct request *request)
{
	struct file_request file;

	begin_change(&file, request, WIRE_MAKE_DIRECTORY);
	file_request_put_path(&file, "path", WIRE_TAG_PATH);
	file_request_put_mode(&file);
	file_request_start(&file);
}
