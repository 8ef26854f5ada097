#include "api/core/guest/file_entry.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "api/core/guest/agent_items.h"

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

static bool is_path(struct wire_field field)
{
	return field.len && field.len < PATH_MAX && !memchr(field.data, '\0', field.len);
}

bool file_entry_is_below(struct wire_field path)
{
	autofree char *framed =
		is_path(path) ? xasprintf("/%.*s/", (int)path.len, path.data) : NULL;

	return framed && !strstr(framed, "//") && !strstr(framed, "/./") && !strstr(framed, "/../");
}

static json_t *time_of(const struct wire_frame *item, enum wire_tag tag)
{
	return json_from_time(wire_get_number(item, tag) ?: 1);
}

static json_t *details_of(const struct wire_frame *item)
{
	uint64_t target_mode = wire_get_number(item, WIRE_TAG_TARGET_MODE);

	return json_pack("{so* so* so* so so so so* ss*}", "path", item_text(item, WIRE_TAG_PATH),
			 "owner", item_text(item, WIRE_TAG_USER), "group",
			 item_text(item, WIRE_TAG_GROUP), "accessedAt",
			 time_of(item, WIRE_TAG_ACCESSED_NS), "changedAt",
			 time_of(item, WIRE_TAG_CHANGED_NS), "attributes",
			 item_pairs(item, WIRE_TAG_ATTRIBUTE), "resolved",
			 item_text(item, WIRE_TAG_NEW_PATH), "targetType",
			 target_mode ? type_name(target_mode) : NULL);
}

json_t *file_entry_to_json(const struct call *call, const struct wire_frame *item)
{
	struct wire_field name = wire_get(item, WIRE_TAG_NAME);
	struct wire_field target = wire_get(item, WIRE_TAG_TARGET);
	uint64_t mode = wire_get_number(item, WIRE_TAG_MODE);

	if (!is_path(name) || (target.data && !is_path(target)))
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
	if (given(call->input, "asE2b"))
		json_object_update_new(entry, details_of(item));
	return entry;
}
