#include <stdio.h>

#include "lib/base/cleanup.h"
#include "tools/cli/client/client.h"
#include "tools/cli/commands/commands.h"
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

static void print_table(json_t *sandboxes)
{
	int name_width = table_width(sandboxes, "name", "NAME");
	int image_width = table_width(sandboxes, "image", "IMAGE");
	json_t *sandbox;
	size_t i;

	printf("%-16s  %-*s  %-8s  %-*s  %4s  %9s  %s\n", "ID", name_width, "NAME", "STATE",
	       image_width, "IMAGE", "CPUS", "MEMORY", "CREATED");
	json_array_foreach(sandboxes, i, sandbox)
		printf("%-16s  %-*s  %-8s  %-*s  %4lld  %5lld MiB  %.19sZ\n",
		       text_field(sandbox, "id"), name_width, table_cell(sandbox, "name"),
		       text_field(sandbox, "state"), image_width, text_field(sandbox, "image"),
		       number_field(sandbox, "cpus"), number_field(sandbox, "memoryMib"),
		       text_field(sandbox, "createdAt"));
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

int command_ls(struct args *args, struct error *err)
{
	autojson json_t *shown = NULL;
	struct client client;

	if (client_connect(&client, err) < 0 || !(shown = list_sandboxes(&client, args, err)))
		return -1;
	if (args->json)
		print_json(shown);
	else if (json_object_get(args->named, "quiet"))
		for (size_t i = 0; i < json_array_size(shown); i++)
			puts(text_field(json_array_get(shown, i), "id"));
	else
		print_table(shown);
	return 0;
}
