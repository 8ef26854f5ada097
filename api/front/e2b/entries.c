#include "api/front/e2b/entries.h"

#include "api/front/e2b/connect.h"
#include "api/front/e2b/handlers.h"
#include "api/front/e2b/step.h"
#include <sys/stat.h>

#define LISTING_MAX (64 * MIB)
#define VALUE_COST 48

json_t *entries_as_e2b(void)
{
	return json_pack("{sb}", "asE2b", true);
}

json_t *entries_place(const struct request *request, const char *path, json_t *user)
{
	return json_pack("{ss ss so*}", "sandbox", request->sandbox, "path", *path ? path : ".",
			 "user", user);
}

json_int_t entries_mode(const json_t *entry)
{
	return strtol(text_field(entry, "mode"), NULL, 8);
}

static json_t *permissions_of(const json_t *entry)
{
	const char *type = text_field(entry, "type");
	char text[] = "-rwxrwxrwx";

	if (text_equal(type, "directory") || text_equal(type, "symlink"))
		*text = *type == 'd' ? 'd' : 'L';
	for (unsigned i = 1; text[i]; i++)
		if (!(entries_mode(entry) & 01000 >> i))
			text[i] = '-';
	return json_string(text);
}

/* A link has the type of what it leads to. */
json_t *entries_to_json(const json_t *entry)
{
	const char *type = given_text(entry, "targetType") ?: text_field(entry, "type");
	const char *path = given_text(entry, "path") ?: text_field(entry, "name"),
		   *slash = strrchr(path, '/');

	return json_pack("{ss ss ss so sI so ss ss sO sO* sO* sO*}", "name",
			 slash && slash[1] ? slash + 1 : path, "path", path, "type",
			 text_equal(type, "directory") ? "FILE_TYPE_DIRECTORY"
			 : text_equal(type, "symlink") ? "FILE_TYPE_SYMLINK"
						       : "FILE_TYPE_FILE",
			 "size", json_sprintf("%lld", number_field(entry, "size")), "mode",
			 entries_mode(entry) & ACCESSPERMS, "permissions", permissions_of(entry),
			 "owner", text_field(entry, "owner"), "group", text_field(entry, "group"),
			 "modifiedTime", given(entry, "modifiedAt"), "metadata",
			 given(entry, "attributes"), "symlinkTarget",
			 given(entry, "resolved") ?: given(entry, "target"), "isSymlink",
			 given(entry, "target") ? json_true() : NULL);
}

json_t *entries_below(struct request *request, const char *operation, json_t *input, uint64_t depth,
		      json_t *(*to_json)(const json_t *entry))
{
	autojson json_t *entries = json_array();
	struct json_extent extent = { 0 };
	autostep struct step step;

	step_open(&step, request, operation, input,
		  json_pack("{sb sI}", "asE2b", true, "depth", (json_int_t)(depth ?: 1)));
	for (;;) {
		autojson json_t *event = step_next_event(&step, UINT64_MAX);

		if (!given(event, "entry"))
			return event ? json_incref(entries) : NULL;

		json_t *entry = to_json(given(event, "entry"));

		json_measure(entry, &extent, SIZE_MAX);
		json_array_append_new(entries, entry);
		if (extent.text_bytes + extent.values * VALUE_COST > LISTING_MAX) {
			request_refuse(request, 400,
				       "the listing exceeds 64 MiB; ask for a smaller folder, or "
				       "less depth");
			return NULL;
		}
	}
}

static json_t *place_of(const struct request *request, const char *field)
{
	return entries_place(request, text_field(request->input, field), connect_user(request));
}

static void answer_entry(struct request *request, const char *field)
{
	autojson json_t *entry =
		ask_with(request, "statFile", place_of(request, field), entries_as_e2b());

	if (entry)
		request_answer(request, 200, json_pack("{so}", "entry", entries_to_json(entry)));
	else if (request->refusal.guest_errno == ENOTDIR)
		request->refusal.status = 404;
}

void e2b_stat(struct request *request)
{
	answer_entry(request, "path");
}

void e2b_mkdir(struct request *request)
{
	autojson json_t *before =
		ask_with(request, "statFile", place_of(request, "path"), entries_as_e2b());

	if (text_equal(given_text(before, "targetType") ?: text_field(before, "type"),
		       "directory")) {
		request_refuse(request, 409, "the directory %s exists already",
			       text_field(before, "path"));
		request->refusal.guest_errno = EEXIST;
	} else if (before) {
		request_refuse(request, 400, "%s exists, and is no directory",
			       text_field(before, "path"));
	} else if (request_forgive(request, 404) &&
		   succeeds(ask_with(request, "makeDirectory", place_of(request, "path"),
				     entries_as_e2b()))) {
		answer_entry(request, "path");
	}
}

static bool move(struct request *request)
{
	return succeeds(ask_with(request, "moveFile",
				 json_pack("{ss sO sO sb so*}", "sandbox", request->sandbox, "from",
					   given(request->input, "source"), "to",
					   given(request->input, "destination"), "overwrite", true,
					   "user", connect_user(request)),
				 entries_as_e2b()));
}

/* What was missing may be the destination's folder. */
static bool make_room(struct request *request)
{
	const char *destination = text_field(request->input, "destination"),
		   *slash = strrchr(destination, '/');
	autofree char *folder = slash ? xstrndup(destination, slash + 1 - destination) : NULL;

	return folder && request_forgive(request, 404) &&
	       succeeds(ask_with(request, "statFile", place_of(request, "source"),
				 entries_as_e2b())) &&
	       succeeds(ask_with(request, "makeDirectory",
				 entries_place(request, folder, connect_user(request)),
				 entries_as_e2b()));
}

void e2b_move(struct request *request)
{
	if (move(request) || (make_room(request) && move(request)))
		answer_entry(request, "destination");
}

void e2b_list_folder(struct request *request)
{
	json_t *entries = entries_below(request, "listTree", place_of(request, "path"),
					number_field(request->input, "depth"), entries_to_json);

	if (entries)
		request_answer(request, 200, json_pack("{so}", "entries", entries));
}

void e2b_remove(struct request *request)
{
	json_t *input = place_of(request, "path");

	json_object_set_new(input, "recursive", json_true());
	if (succeeds(ask_with(request, "removeFile", input, entries_as_e2b())) ||
	    request->refusal.guest_errno == ENOENT)
		request_answer(request, 200, json_object());
}
