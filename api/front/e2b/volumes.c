/* E2B's volumes, and their files. */
#include "api/front/e2b/entries.h"
#include "api/front/e2b/handlers.h"
#include "api/front/e2b/paging.h"
#include "api/front/e2b/tokens.h"
#include "api/front/e2b/transfer.h"

#include <sys/stat.h>
#define NOT_GIVEN UINT64_MAX

static json_t *describe(const struct request *request, const json_t *volume, bool with_token)
{
	const char *id = text_field(volume, "id");

	return json_pack("{ss sO so*}", "volumeID", id, "name", given(volume, "name"), "token",
			 with_token ? token_make("volume", id, request->caller.key.id) : NULL);
}

void e2b_create_volume(struct request *request)
{
	autojson json_t *volume =
		ask_with(request, "createVolume", json_copy(request->input), NULL);

	if (volume)
		request_answer(request, 201, describe(request, volume, true));
}

void e2b_describe_volume(struct request *request)
{
	autojson json_t *volume = ask(request, "getVolume", "{ss}", "volume", request->in_path[0]);

	if (volume)
		request_answer(request, 200, describe(request, volume, true));
}

void e2b_list_volumes(struct request *request)
{
	autojson json_t *all = ask_all(request, "listVolumes", json_object(), "volumes"),
			*list = json_array();
	json_t *volume;
	size_t i;

	json_array_foreach(all, i, volume)
		json_array_append_new(list, describe(request, volume, false));
	if (all)
		request_answer(request, 200, json_incref(list));
}

void e2b_delete_volume(struct request *request)
{
	if (succeeds(ask(request, "deleteVolume", "{ss}", "volume", request->in_path[0])))
		request_answer(request, 204, NULL);
}

static json_t *place(const struct request *request)
{
	return json_pack("{ss ss}", "volume", request->in_path[0], "path",
			 text_or_null(text_field(request->query, "path")) ?: "/");
}

static json_t *entry_to_json(const json_t *entry)
{
	const char *type = text_field(entry, "type"), *path = text_field(entry, "path");

	return json_pack("{ss ss ss sI sI sI sI sO sO sO sO*}", "name",
			 strrchr(path, '/') ? strrchr(path, '/') + 1 : path, "path", path, "type",
			 strstr("file directory symlink", type) ? type : "unknown", "size",
			 number_field(entry, "size"), "mode", entries_mode(entry), "uid",
			 number_field(entry, "uid"), "gid", number_field(entry, "gid"), "atime",
			 given(entry, "accessedAt"), "mtime", given(entry, "modifiedAt"), "ctime",
			 given(entry, "changedAt"), "target", given(entry, "target"));
}

static json_t *look(struct request *request)
{
	return ask_with(request, "statVolumeFile", place(request), entries_as_e2b());
}

static void answer_entry(struct request *request, unsigned status)
{
	autojson json_t *entry = look(request);

	if (entry)
		request_answer(request, status, entry_to_json(entry));
}

void e2b_volume_stat(struct request *request)
{
	answer_entry(request, 200);
}

/* wanted has any of "uid", "gid" and "mode". */
static bool change(struct request *request, const json_t *wanted)
{
	json_t *input = place(request);

	json_object_update_new(
		input,
		json_pack("{sO* sO* so*}", "uid", given(wanted, "uid"), "gid", given(wanted, "gid"),
			  "mode",
			  given(wanted, "mode")
				  ? json_sprintf("%llo", number_field(wanted, "mode") & ALLPERMS)
				  : NULL));
	return succeeds(ask_with(request, "changeVolumeFile", input, NULL));
}

void e2b_volume_change(struct request *request)
{
	if (change(request, request->input))
		answer_entry(request, 200);
}

static json_t *read_ownership(struct request *request)
{
	static const char *const names[] = { "uid", "gid", "mode" };
	autojson json_t *wanted = json_object();

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		uint64_t number = NOT_GIVEN;

		if (!query_number(request, names[i], UINT32_MAX - 1, &number))
			return NULL;
		if (number != NOT_GIVEN)
			json_object_set_new(wanted, names[i], json_integer(number));
	}
	return json_incref(wanted);
}

static bool is_absent(struct request *request)
{
	return succeeds(look(request))
		       ? request_refuse(request, 409, "%s exists already; give \"force\"",
					text_field(request->query, "path"))
		       : request_forgive(request, 404);
}

void e2b_volume_mkdir(struct request *request)
{
	autojson json_t *wanted = read_ownership(request);

	if (wanted &&
	    (text_equal(text_field(request->query, "force"), "true") || is_absent(request)) &&
	    succeeds(ask_with(request, "makeVolumeDirectory", place(request), NULL)) &&
	    (!json_object_size(wanted) || change(request, wanted)))
		answer_entry(request, 201);
}

void e2b_volume_write(struct request *request)
{
	autojson json_t *wanted = read_ownership(request);
	autostep struct step step = { 0 };

	if (!wanted ||
	    (text_equal(text_field(request->query, "force"), "false") && !is_absent(request)))
		return;
	step_open(&step, request, "writeVolumeFile", place(request), NULL);
	transfer_send_body(request, &step);
	if (succeeds(step_answer(&step)) && (!json_object_size(wanted) || change(request, wanted)))
		answer_entry(request, 201);
}

void e2b_volume_read(struct request *request)
{
	transfer_download(request, "readVolumeFile", place(request), NULL);
}

void e2b_volume_remove(struct request *request)
{
	json_t *input = place(request);

	json_object_set_new(input, "recursive", json_true());
	if (succeeds(ask_with(request, "removeVolumeFile", input, NULL)))
		request_answer(request, 204, NULL);
}

void e2b_volume_list(struct request *request)
{
	uint64_t depth = 1;
	json_t *entries = query_number(request, "depth", UINT32_MAX, &depth)
				  ? entries_below(request, "listVolumeTree", place(request), depth,
						  entry_to_json)
				  : NULL;

	if (entries)
		request_answer(request, 200, entries);
}
