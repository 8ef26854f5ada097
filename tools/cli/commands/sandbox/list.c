/* ls and ps */
#include <time.h>

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "tools/cli/client/client.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/show.h"
#include "tools/cli/io/table.h"

static bool has_labels(const json_t *sandbox, json_t *wanted)
{
	const char *name;
	json_t *value;

	json_object_foreach(wanted, name, value) {
		json_t *actual = json_object_get(json_object_get(sandbox, "labels"), name);

		if (!actual || (json_string_length(value) && !json_equal(actual, value)))
			return false;
	}
	return true;
}

/* From now to one of the API's times. */
static long long seconds_until(const char *text)
{
	struct tm parts = { 0 };

	return strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) ? timegm(&parts) - time(NULL) : 0;
}

static json_t *list_labels(const json_t *sandbox)
{
	json_t *pairs = json_array(), *value;
	const char *name;

	json_object_foreach(json_object_get(sandbox, "labels"), name, value)
		json_array_append_new(pairs, json_sprintf("%s%s%s", name,
							  json_string_length(value) ? "=" : "",
							  json_string_value(value) ?: ""));
	return pairs;
}

static void add_cells(json_t *sandbox)
{
	const char *end = text_field(sandbox, "expiresAt");
	char age[DURATION_TEXT_SIZE], left[DURATION_TEXT_SIZE];
	long long seconds_old = -seconds_until(text_field(sandbox, "createdAt"));
	long long seconds_left = seconds_until(end);

	table_duration(age, MAX(seconds_old, 0));
	table_duration(left, MAX(seconds_left, 0));
	json_object_update_new(
		sandbox, json_pack("{ss ss so so}", "age", age, "left", *end ? left : "-", "memory",
				   json_sprintf("%lld MiB", number_field(sandbox, "memoryMib")),
				   "labels", list_labels(sandbox)));
}

bool sandbox_has_ended(const json_t *sandbox)
{
	const char *state = text_field(sandbox, "state");

	return text_equal(state, "stopped") || text_equal(state, "crashed");
}

json_t *list_sandboxes(const struct client *client, const struct args *args, struct error *err)
{
	autojson json_t *all = client_list(client, "sandboxes", "", err);
	json_t *wanted = all ? json_array() : NULL, *sandbox;
	size_t i;

	json_array_foreach(all, i, sandbox)
		if (has_labels(sandbox, json_object_get(args->sandbox, "labels")))
			json_array_append(wanted, sandbox);
	return wanted;
}

static int list(struct args *args, bool with_ended, struct error *err)
{
	static const struct column columns[] = {
		{ "ID", "id" },		{ "NAME", "name" },
		{ "STATE", "state" },	{ "IMAGE", "image" },
		{ "CPUS", "cpus" },	{ "MEMORY", "memory" },
		{ "AGE", "age" },	{ "LEFT", "left" },
		{ "LABELS", "labels" }, { 0 },
	};
	autojson json_t *shown = NULL;
	struct client client;

	if (client_connect(&client, err) < 0 || !(shown = list_sandboxes(&client, args, err)))
		return -1;
	for (size_t i = json_array_size(shown); i--;)
		if (!with_ended && sandbox_has_ended(json_array_get(shown, i)))
			json_array_remove(shown, i);
	if (!args->json && json_object_get(args->named, "quiet")) {
		table_print_column(shown, "id");
		return 0;
	}
	for (size_t i = 0; !args->json && i < json_array_size(shown); i++)
		add_cells(json_array_get(shown, i));
	return show_table(args, json_incref(shown), columns);
}

int command_ls(struct args *args, struct error *err)
{
	return list(args, true, err);
}

int command_ps(struct args *args, struct error *err)
{
	return list(args, json_object_get(args->named, "all"), err);
}
