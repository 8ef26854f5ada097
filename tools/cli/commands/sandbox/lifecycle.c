/* new, fork, pause, stop, resume, extend and rm */
#include <stdio.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "tools/cli/client/client.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/show.h"
#include "tools/cli/io/table.h"

static int keep_created(void *sandboxes, json_t *event, struct error *err)
{
	if (text_equal(text_field(event, "type"), "created"))
		json_array_append(sandboxes, json_object_get(event, "sandbox"));
	return 0;
}

static void report_reason(const json_t *sandbox)
{
	if (*text_field(sandbox, "stateReason"))
		log_line("sandbox %s: %s", text_field(sandbox, "id"),
			 text_field(sandbox, "stateReason"));
}

/* Gives an array of at least one sandbox, or NULL. */
static json_t *create(const struct client *client, struct args *args, const char *path,
		      struct error *err)
{
	autojson json_t *sandboxes = json_array();
	struct call call = { "POST",
			     path,
			     args->sandbox,
			     .on_event = keep_created,
			     .context = sandboxes,
			     .idempotency_key = json_string_value(
				     json_object_get(args->named, "idempotency-key")) };

	json_object_set(args->sandbox, "env", args->env);
	if (client_call(client, &call, err) < 0 &&
	    (obtain_missing_image(client, args, err) < 0 || client_call(client, &call, err) < 0))
		return NULL;
	for (size_t i = 0; i < json_array_size(sandboxes); i++)
		report_reason(json_array_get(sandboxes, i));
	if (json_array_size(sandboxes))
		return json_incref(sandboxes);
	error_set(err, 0, "the daemon's answer ended early");
	return NULL;
}

json_t *create_sandbox(const struct client *client, struct args *args, struct error *err)
{
	autojson json_t *sandboxes = create(client, args, "/v1/sandboxes", err);

	return json_incref(json_array_get(sandboxes, 0));
}

int command_new(struct args *args, struct error *err)
{
	struct client client;

	return client_connect(&client, err)
		       ?: show_field(args, create_sandbox(&client, args, err), "id");
}

int command_fork(struct args *args, struct error *err)
{
	autofree char *path = client_sandbox_path(args->operands[0], "/fork", err);
	struct client client;

	if (!path || client_connect(&client, err) < 0)
		return -1;

	json_t *copies = create(&client, args, path, err);

	if (!args->json)
		table_print_column(copies, "id");
	return show_field(args, copies, NULL);
}

json_t *change_sandbox(const struct client *client, const char *id, const char *route, json_t *body,
		       struct error *err)
{
	json_t *sandbox =
		client_ask_sandbox(client, *route ? "POST" : "DELETE", id, route, body, err);

	report_reason(sandbox);
	return sandbox;
}

/* NULL for a key that is not told, such as one that is limited to some sandboxes. */
static json_t *ask_retention(const struct client *client)
{
	struct error ignored;

	return client_ask(client, "GET", "/v1/data-retention", NULL, &ignored);
}

/* Like rm, it goes on after one that fails. */
static int change_each(struct args *args, const char *route, json_t *body, struct error *err)
{
	autojson json_t *changed = json_array();
	struct client client;
	int status = 0;

	if (client_connect(&client, err) < 0)
		return -1;
	for (char **id = args->operands; *id; id++) {
		if (json_array_append_new(changed, change_sandbox(&client, *id, route, body, err)) <
		    0) {
			log_line("%s", err->text);
			status = 1;
		}
	}
	if (args->json)
		print_json(changed);
	return status;
}

/* One that has gone meanwhile is no failure. */
static int remove_matching(struct args *args, struct error *err)
{
	autojson json_t *sandboxes = NULL;
	struct client client;
	int status = 0;

	if (client_connect(&client, err) < 0 || !(sandboxes = list_sandboxes(&client, args, err)))
		return -1;

	size_t count = json_array_size(sandboxes);
	autofree char *warning = xasprintf("This deletes %zu sandboxes, with their disks.", count);

	if (count && can_ask(args) && confirm(args, warning, "yes", err) < 0)
		return -1;
	for (size_t i = 0; i < count; i++) {
		const char *id = text_field(json_array_get(sandboxes, i), "id");
		autofree char *path = client_path("sandboxes", id);
		struct call call = { "DELETE", .path = path };

		if (client_call(&client, &call, err) == 0) {
			puts(id);
		} else if (call.status != 404) {
			log_line("%s", err->text);
			status = 1;
		}
		json_decref(call.answer);
	}
	return status;
}

static int remove_named(struct args *args, struct error *err)
{
	struct client client;

	if (!json_object_get(args->named, "force"))
		return change_each(args, "", NULL, err);
	return client_connect(&client, err)
		       ?: client_delete_all(&client, "sandboxes", args->operands, true);
}

int command_rm(struct args *args, struct error *err)
{
	bool selects =
		json_object_get(args->named, "all") || json_object_get(args->sandbox, "labels");

	if (selects == !args->operand_count)
		return selects ? remove_matching(args, err) : remove_named(args, err);
	log_line("expected: sbx rm ID..., or with --all or --label and no ID");
	return EXIT_USAGE;
}

int command_pause(struct args *args, struct error *err)
{
	return change_each(args, "/pause", NULL, err);
}

int command_resume(struct args *args, struct error *err)
{
	return change_each(args, "/resume", NULL, err);
}

static int confirm_if_stop_deletes(const struct args *args, struct error *err)
{
	autofree char *warning = xasprintf(
		"The account has zero data retention, so this deletes %d "
		"sandboxes with their disks.\nIt cannot be undone; 'sbx pause' keeps them.",
		args->operand_count);
	struct client client;

	if (!can_ask(args))
		return 0;
	if (client_connect(&client, err) < 0)
		return -1;

	autojson json_t *retention = ask_retention(&client);

	return json_is_true(json_object_get(retention, "zeroDataRetention"))
		       ? confirm(args, warning, "yes", err)
		       : 0;
}

int command_stop(struct args *args, struct error *err)
{
	autojson json_t *body =
		json_pack("{sb}", "keepMemory", !json_object_get(args->named, "no-memory"));

	return confirm_if_stop_deletes(args, err) ?: change_each(args, "/stop", body, err);
}

int command_extend(struct args *args, struct error *err)
{
	autojson json_t *body = NULL, *sandbox = NULL;
	struct client client;
	uint64_t ms;

	if (!units_parse_ms(args->operands[1], &ms) || !ms)
		return error_set(err, 0, "\"%s\" is no time; give one such as 90s, 5m or 1h30m",
				 args->operands[1]);
	body = json_pack("{sI}", "byMs", (json_int_t)ms);
	if (client_connect(&client, err) < 0 ||
	    !(sandbox = change_sandbox(&client, args->operands[0], "/extend", body, err)))
		return -1;
	if (args->json)
		print_json(sandbox);
	else
		puts(text_field(sandbox, "expiresAt"));
	return 0;
}
