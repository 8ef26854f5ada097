#include "api/core/sandboxes/volume_choice.h"

#include "api/core/find.h"
#include "api/model/objects/scopes.h"
#include "api/store/volume_rows.h"

static json_t *entry_for(const struct volume_row *volume, const char *path, bool is_read_only)
{
	return json_pack("{ss ss ss sb}", "id", volume->id, "name",
			 text_or_null(volume->name) ?: "build-cache", "path", path, "readOnly",
			 is_read_only);
}

void volume_choice_set(struct sandbox_spec *spec, const struct volume_row *volume, const char *path,
		       bool is_read_only)
{
	json_decref(spec->volumes);
	spec->volumes = json_pack("[o]", entry_for(volume, path, is_read_only));
}

static bool is_at_or_below(const char *path, const char *folder)
{
	const char *rest = text_after(path, folder);

	return rest && (!*rest || *rest == '/');
}

/* Without empty parts and ".". It answers if it gives false. */
static bool read_path(struct call *call, const char *given_path, struct buffer *path)
{
	static const char *const kernels[] = { "/proc", "/sys", "/dev", "/run/sandboxer" };
	autofree char *copy = xstrdup(given_path);

	for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
		if (text_equal(part, ".."))
			return call_refuse_field(call, "volumes",
						 "has a path with \"..\"; write it out");
		if (*part && !text_equal(part, "."))
			buffer_printf(path, "/%s", part);
	}

	bool is_needed =
		!path->len || text_equal(path->data, "/run") || text_equal(path->data, "/etc");

	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++)
		is_needed |= is_at_or_below(buffer_text(path), kernels[i]);
	return !is_needed ||
	       call_refuse_field(
		       call, "volumes",
		       "cannot cover %.100s, which the sandbox needs; choose a path such as /data",
		       given_path);
}

/* By their paths, so that one is mounted before those inside it. */
static bool insert_in_order(struct call *call, json_t *entries, json_t *entry)
{
	size_t place = 0, i;
	json_t *other;

	json_array_foreach(entries, i, other) {
		int order = strcmp(text_field(other, "path"), text_field(entry, "path"));

		if (!order || json_equal(given(other, "id"), given(entry, "id")))
			return call_refuse_field(call, "volumes", "has %s twice; give each once",
						 text_field(entry, order ? "name" : "path"));
		place += order < 0;
	}
	return json_array_insert(entries, place, entry) == 0;
}

static bool may_attach(struct call *call)
{
	const struct caller *caller = &call->caller;

	if (caller->is_tool)
		return call_refuse(call, FAULT_FORBIDDEN, "a tool may not give a sandbox volumes");
	if (*caller->key.mark)
		return call_refuse(call, FAULT_FORBIDDEN,
				   "volumes belong to the whole account, so they need a key that "
				   "is not limited to what it has made");
	return (caller_has_scopes(caller, SCOPE_VOLUMES) && !*caller->key.environments) ||
	       call_refuse(call, FAULT_FORBIDDEN,
			   "volumes need a key with the scope \"volumes\" that is not limited to "
			   "some environments");
}

bool volume_choice_resolve(struct call *call, struct sandbox_spec *spec)
{
	autojson json_t *entries = json_array();
	json_t *wanted;
	size_t i;

	if (!may_attach(call))
		return false;
	json_array_foreach(spec->volumes, i, wanted) {
		autobuffer struct buffer path = { 0 };
		struct volume_row volume;

		if (!find_volume(call, text_field(wanted, "name"), &volume) ||
		    !read_path(call, text_field(wanted, "path"), &path))
			return false;

		autojson json_t *entry =
			entry_for(&volume, path.data, flag_or(wanted, "readOnly", false));

		/* Commands of E2B's programs do not run as root. */
		if (given(call->input, "asE2b"))
			json_object_set_new(entry, "owner", json_string("user"));
		if (!insert_in_order(call, entries, entry))
			return false;
	}
	json_decref(spec->volumes);
	spec->volumes = json_incref(entries);
	return true;
}

static bool serves_files(const json_t *use)
{
	return text_equal(text_field(use, "path"), WIRE_OWN_VOLUME);
}

static int volume_refuse_for(const char *volume, const json_t *user, struct error *err)
{
	if (serves_files(user))
		return fault_set(
			err, FAULT_CONFLICT,
			"a file request is using the volume %s; try again when it has ended",
			volume);
	return fault_set(
		err, FAULT_CONFLICT,
		"the volume %s has one writer or many readers, and the %s sandbox %s has it for "
		"%s; use that sandbox, delete it, or clone the volume",
		volume, text_field(user, "state"),
		given_text(user, "sandboxName") ?: text_field(user, "sandboxId"),
		flag_or(user, "readOnly", false) ? "reading" : "writing");
}

static int admit_one(struct store *store, int64_t account, const json_t *volume, struct error *err)
{
	autojson json_t *users =
		store_lock_account(store, account, err) < 0
			? NULL
			: volume_rows_users(store, account, text_field(volume, "id"), err);
	json_t *user;
	size_t i;

	/* File requests are short, so they wait for each other at the volume's lock. */
	json_array_foreach(users, i, user)
		if (!(flag_or(volume, "readOnly", false) && flag_or(user, "readOnly", false)) &&
		    !(serves_files(volume) && serves_files(user)))
			return volume_refuse_for(text_field(volume, "name"), user, err);
	return users ? 0 : -1;
}

int volume_choice_admit(struct store *store, const struct sandbox_row *row, bool is_fork,
			struct error *err)
{
	json_t *volume;
	size_t i;

	if (is_fork && spec_writes_volume(&row->spec))
		return fault_set(
			err, FAULT_CONFLICT,
			"it writes a volume, and a fork would be a second writer; give it the "
			"volume read-only, or start each copy from a snapshot with a clone of the "
			"volume");
	json_array_foreach(row->spec.volumes, i, volume)
		if (admit_one(store, row->account, volume, err) < 0)
			return -1;
	return 0;
}
