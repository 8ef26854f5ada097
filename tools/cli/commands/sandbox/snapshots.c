#include <limits.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/show.h"
#include "tools/cli/commands/verbs.h"
#include "tools/cli/io/table.h"

static json_t *ask(const struct client *client, const char *method, const char *name,
		   struct error *err)
{
	autofree char *path = client_path("snapshots", name);

	return client_ask(client, method, path, NULL, err);
}

static int save(const struct client *client, struct args *args, char **operands, struct error *err)
{
	autojson json_t *body = json_pack("{so}", "name", json_from_text(operands[1]));
	autojson json_t *snapshot = change_sandbox(client, operands[0], "/snapshots", body, err);

	if (!snapshot)
		return -1;
	if (args->json)
		print_json(snapshot);
	else
		puts(text_field(snapshot, "id"));
	return 0;
}

static void print_table(json_t *snapshots)
{
	int width = table_width(snapshots, "name", "NAME");
	json_t *snapshot;
	size_t i;

	printf("%-16s  %-*s  %-16s  %-12s  %s\n", "ID", width, "NAME", "SANDBOX", "HOLDS",
	       "CREATED");
	json_array_foreach(snapshots, i, snapshot)
		printf("%-16s  %-*s  %-16s  %-12s  %.19sZ%s%s\n", text_field(snapshot, "id"), width,
		       table_cell(snapshot, "name"), text_field(snapshot, "sandboxId"),
		       json_is_true(json_object_get(snapshot, "hasMemory")) ? "disk, memory"
									    : "disk",
		       text_field(snapshot, "createdAt"),
		       json_is_true(json_object_get(snapshot, "shared")) ? "  shared" : "",
		       json_is_true(json_object_get(snapshot, "holdsRemovedSecrets"))
			       ? "  holds a removed secret"
			       : "");
}

static int list(const struct client *client, struct args *args, char **operands, struct error *err)
{
	autojson json_t *sandbox = NULL, *snapshots = NULL;
	autofree char *path = NULL, *filter = NULL;

	if (operands[0]) {
		if (!(path = client_sandbox_path(operands[0], "", err)) ||
		    !(sandbox = client_ask(client, "GET", path, NULL, err)))
			return -1;
		filter = xasprintf("&sandboxId=%s", text_field(sandbox, "id"));
	}
	if (!(snapshots = client_list(client, "snapshots", filter ?: "", err)))
		return -1;
	if (args->json)
		print_json(snapshots);
	else
		print_table(snapshots);
	return 0;
}

static int remove_each(const struct client *client, struct args *args, char **operands,
		       struct error *err)
{
	return client_delete_each(client, "snapshots", operands);
}

/* A snapshot knows its sandbox, so that may be left out. */
static int roll_back(const struct client *client, struct args *args, char **operands,
		     struct error *err)
{
	autojson json_t *snapshot = ask(client, "GET", operands[1] ?: operands[0], err);
	autojson json_t *body =
		json_pack("{so}", "snapshot", json_from_text(operands[1] ?: operands[0]));
	autojson json_t *sandbox = NULL;
	const char *id = operands[1] ? operands[0] : text_field(snapshot, "sandboxId");

	if (!snapshot || !(sandbox = change_sandbox(client, id, "/rollback", body, err)))
		return -1;
	if (args->json)
		print_json(sandbox);
	return 0;
}

static int share(const struct client *client, struct args *args, char **operands, struct error *err)
{
	autofree char *snapshot = client_path("snapshots", operands[0]);
	autofree char *path = xasprintf("%s/share", snapshot);
	struct call call = { "POST", path, .body = args->body };

	log_line("making a copy without credentials, in a VM of its own");
	if (client_call(client, &call, err) == 0)
		return show_field(args, call.answer, "code");

	autojson json_t *answer = call.answer;
	json_t *refusal = json_object_get(answer, "error");

	if (!json_object_get(refusal, "paths"))
		return -1;
	/* It has a line for each file, and so is longer than an error can be. */
	fprintf(stderr, "sbx: %s\n", text_field(refusal, "message"));
	if (args->json)
		print_json(answer);
	return 1;
}

static int revoke_share(const struct client *client, struct args *args, char **operands,
			struct error *err)
{
	return show_field(
		args,
		client_ask_about(client, "DELETE", "snapshots", operands[0], "/share", NULL, err),
		NULL);
}

int command_snapshot(struct args *args, struct error *err)
{
	static const struct verb verbs[] = {
		{ "save", "ID NAME", 2, 2, save },
		{ "ls", "[ID]", 0, 1, list },
		{ "rm", "NAME...", 1, INT_MAX, remove_each },
		{ "rollback", "[ID] NAME", 1, 2, roll_back },
		{ "share", "NAME", 1, 1, share },
		{ "unshare", "NAME", 1, 1, revoke_share },
		{ 0 },
	};

	if (json_object_size(args->body) && !text_equal(args->operands[0], "share")) {
		log_line("--leave-out and --keep are only for 'sbx snapshot share'");
		return EXIT_USAGE;
	}
	return verbs_run("snapshot", verbs, args, err);
}
