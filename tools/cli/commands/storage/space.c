/* df and prune */
#include <stdio.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/show.h"
#include "tools/cli/io/table.h"

static void add_size(json_t *item, const char *field, long long bytes)
{
	char text[SIZE_TEXT_SIZE];

	json_object_set_new(item, field, json_string(table_size(text, bytes)));
}

static int by_own_bytes(const void *a, const void *b)
{
	long long first = number_field(*(json_t *const *)a, "ownBytes"),
		  second = number_field(*(json_t *const *)b, "ownBytes");

	return (first < second) - (first > second);
}

static json_t *largest_first(const json_t *items)
{
	size_t count = json_array_size(items);
	autofree json_t **all = xcalloc(count + 1, sizeof(json_t *));
	json_t *sorted = json_array();

	for (size_t i = 0; i < count; i++)
		all[i] = json_array_get(items, i);
	qsort(all, count, sizeof(json_t *), by_own_bytes);
	for (size_t i = 0; i < count; i++) {
		add_size(all[i], "own", number_field(all[i], "ownBytes"));
		add_size(all[i], "size", number_field(all[i], "bytes"));
		add_size(all[i], "quota", number_field(all[i], "quotaMib") * MIB);
		json_array_append(sorted, all[i]);
	}
	return sorted;
}

int command_df(struct args *args, struct error *err)
{
	static const struct column columns[] = {
		{ "KIND", "kind" },	 { "ID", "id" },
		{ "NAME", "name" },	 { "STATE", "state" },
		{ "OWN", "own" },	 { "WITH SHARED", "size" },
		{ "IN QUOTA", "quota" }, { 0 },
	};
	autojson json_t *storage = NULL;
	char text[SIZE_TEXT_SIZE];
	struct client client;

	if (client_connect(&client, err) < 0 ||
	    !(storage = client_ask(&client, "GET", "/v1/storage", NULL, err)))
		return -1;
	if (args->json)
		return show_fields(args, json_incref(storage));
	show_table(args, largest_first(json_object_get(storage, "items")), columns);
	printf("\nTemplates: %s\n", table_size(text, number_field(storage, "templateBytes")));
	printf("In the quota: %s", table_size(text, number_field(storage, "usedMib") * MIB));
	if (number_field(storage, "quotaMib"))
		printf(" of %s", table_size(text, number_field(storage, "quotaMib") * MIB));
	if (number_field(storage, "freeBytes"))
		printf("\nFree on the node: %s",
		       table_size(text, number_field(storage, "freeBytes")));
	putchar('\n');
	return 0;
}

static json_t *ask_to_prune(const struct client *client, struct args *args, bool is_dry_run,
			    struct error *err)
{
	json_object_set_new(args->body, "dryRun", json_boolean(is_dry_run));

	autojson json_t *answer = client_ask(client, "POST", "/v1/storage/prune", args->body, err);

	return json_incref(json_object_get(answer, "items"));
}

static int confirm_pruning(const struct client *client, struct args *args, struct error *err)
{
	autojson json_t *items = ask_to_prune(client, args, true, err);
	autofree char *warning =
		xasprintf("This deletes %zu items with their disks; --dry-run lists them.",
			  json_array_size(items));

	return !items ? -1 : json_array_size(items) ? confirm(args, warning, "yes", err) : 0;
}

int command_prune(struct args *args, struct error *err)
{
	static const struct column columns[] = {
		{ "KIND", "kind" }, { "ID", "id" }, { "NAME", "name" }, { "STATE", "state" }, { 0 },
	};
	bool is_dry_run = json_object_get(args->named, "dry-run");
	struct client client;
	json_t *items;

	if (client_connect(&client, err) < 0 ||
	    (!is_dry_run && can_ask(args) && confirm_pruning(&client, args, err) < 0) ||
	    !(items = ask_to_prune(&client, args, is_dry_run, err)))
		return -1;
	log_line("%s %zu", is_dry_run ? "would delete" : "deleted", json_array_size(items));
	return show_table(args, items, columns);
}
