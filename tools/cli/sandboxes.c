#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/log.h"
#include "lib/text.h"
#include "tools/cli/client.h"
#include "tools/cli/commands.h"

static int keep_created(void *context, json_t *event, struct error *err)
{
	if (text_equal(text_field(event, "type"), "created"))
		*(json_t **)context = json_incref(json_object_get(event, "sandbox"));
	return 0;
}

int command_new(struct args *args, struct error *err)
{
	autojson json_t *sandbox = NULL;
	struct call call = { "POST", "/v1/sandboxes", args->sandbox, .on_event = keep_created,
			     .context = &sandbox };
	struct client client;

	json_object_set(args->sandbox, "env", args->env);
	if (client_connect(&client, err) < 0 || client_call(&client, &call, err) < 0)
		return -1;
	if (!sandbox)
		return error_set(err, 0, "the daemon's answer ended early");
	if (args->json)
		print_json(sandbox);
	else
		puts(text_field(sandbox, "id"));
	return 0;
}

static int fetch_all(const struct client *client, json_t *sandboxes, struct error *err)
{
	autofree char *path = xstrdup("/v1/sandboxes?limit=1000");

	while (path) {
		struct call call = { .method = "GET", .path = path };

		if (client_call(client, &call, err) < 0)
			return -1;

		autojson json_t *page = call.answer;
		const char *cursor = text_field(page, "nextCursor");

		json_array_extend(sandboxes, json_object_get(page, "sandboxes"));
		free(path);
		path = *cursor ? xasprintf("/v1/sandboxes?limit=1000&cursor=%s", cursor) : NULL;
	}
	return 0;
}

static void print_table(json_t *sandboxes)
{
	int name_width = strlen("NAME");
	json_t *sandbox;
	size_t i;

	json_array_foreach(sandboxes, i, sandbox)
		name_width = MAX(name_width, (int)strlen(text_field(sandbox, "name")));
	printf("%-16s  %-*s  %-8s  %-8s  %4s  %9s  %s\n", "ID", name_width, "NAME", "STATE",
	       "IMAGE", "CPUS", "MEMORY", "CREATED");
	json_array_foreach(sandboxes, i, sandbox) {
		const char *name = text_field(sandbox, "name");

		printf("%-16s  %-*s  %-8s  %-8s  %4lld  %5lld MiB  %.19sZ\n",
		       text_field(sandbox, "id"), name_width, *name ? name : "-",
		       text_field(sandbox, "state"), text_field(sandbox, "image"),
		       json_integer_value(json_object_get(sandbox, "cpus")),
		       json_integer_value(json_object_get(sandbox, "memoryMib")),
		       text_field(sandbox, "createdAt"));
	}
}

int command_ls(struct args *args, struct error *err)
{
	autojson json_t *sandboxes = json_array();
	struct client client;

	if (client_connect(&client, err) < 0 || fetch_all(&client, sandboxes, err) < 0)
		return -1;
	if (args->json)
		print_json(sandboxes);
	else
		print_table(sandboxes);
	return 0;
}

/* Like rm, it goes on after one that fails. */
int command_rm(struct args *args, struct error *err)
{
	struct client client;
	int status = 0;

	if (client_connect(&client, err) < 0)
		return -1;
	for (char **id = args->operands; *id; id++) {
		autofree char *path = client_sandbox_path(*id, "", err);
		struct call call = { .method = "DELETE", .path = path };

		if (!path || client_call(&client, &call, err) < 0) {
			log_line("%s", err->text);
			status = 1;
		}
		json_decref(call.answer);
	}
	return status;
}
