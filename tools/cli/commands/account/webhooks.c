#include <limits.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/show.h"
#include "tools/cli/commands/verbs.h"

static int create(const struct client *client, struct args *args, char **operands,
		  struct error *err)
{
	json_object_set_new(args->body, "url", json_from_text(operands[0]));
	return show_field(args, client_ask(client, "POST", "/v1/webhooks", args->body, err),
			  "secret");
}

static int list(const struct client *client, struct args *args, char **operands, struct error *err)
{
	static const struct column columns[] = { { "ID", "id" },
						 { "URL", "url" },
						 { "EVENTS", "events" },
						 { "DISABLED", "disabledReason" },
						 { 0 } };

	return show_table(args, client_list(client, "webhooks", "", err), columns);
}

static int print_log(const struct client *client, struct args *args, char **operands,
		     struct error *err)
{
	static const struct column columns[] = { { "TIME", "createdAt" },
						 { "TYPE", "type" },
						 { "STATE", "state" },
						 { "ATTEMPTS", "attempts" },
						 { "STATUS", "status" },
						 { "ERROR", "error" },
						 { 0 } };
	autofree char *webhook = client_path("webhooks", operands[0]);
	autofree char *collection = xasprintf("%s/deliveries", webhook + strlen("/v1/"));

	return show_table(args, client_list_field(client, collection, "deliveries", "", err),
			  columns);
}

static int rotate(const struct client *client, struct args *args, char **operands,
		  struct error *err)
{
	return show_field(args,
			  client_ask_about(client, "POST", "webhooks", operands[0], "/rotate",
					   args->body, err),
			  "secret");
}

static int enable(const struct client *client, struct args *args, char **operands,
		  struct error *err)
{
	return show_field(
		args,
		client_ask_about(client, "POST", "webhooks", operands[0], "/enable", NULL, err),
		NULL);
}

static int remove_each(const struct client *client, struct args *args, char **operands,
		       struct error *err)
{
	return client_delete_each(client, "webhooks", operands);
}

int command_webhook(struct args *args, struct error *err)
{
	static const struct verb verbs[] = {
		{ "create", "URL", 1, 1, create },
		{ "ls", "", 0, 0, list },
		{ "log", "ID", 1, 1, print_log },
		{ "rotate", "ID", 1, 1, rotate },
		{ "enable", "ID", 1, 1, enable },
		{ "rm", "ID...", 1, INT_MAX, remove_each },
		{ 0 },
	};

	return verbs_run("webhook", verbs, args, err);
}
