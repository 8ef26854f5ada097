/* audit, usage and metrics */

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "tools/cli/client/id_prefix.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/show.h"

/* Each with its '&'. NULL for an account that is ambiguous. */
static char *selection_of(const struct client *client, const struct args *args, struct error *err)
{
	static const char *const names[] = { "from", "to" };
	autofree char *account =
		id_prefix_complete(client, "accounts", text_field(args->named, "account"), err);
	autobuffer struct buffer query = { 0 };

	if (!account)
		return NULL;
	if (*account)
		client_add_parameter(&query, "account", account);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *value = text_field(args->named, names[i]);

		if (*value)
			client_add_parameter(&query, names[i], value);
	}
	return xstrdup(buffer_text(&query));
}

static int list(struct args *args, const char *collection, const struct column *columns,
		struct error *err)
{
	autofree char *selection = NULL;
	struct client client;

	if (client_connect(&client, err) < 0 || !(selection = selection_of(&client, args, err)))
		return -1;
	return show_table(args, client_list_field(&client, collection, "records", selection, err),
			  columns);
}

int command_audit(struct args *args, struct error *err)
{
	static const struct column columns[] = { { "TIME", "time" },
						 { "KEY", "keyId" },
						 { "KEY NAME", "keyName" },
						 { "BY", "by" },
						 { "FROM SANDBOX", "fromSandbox" },
						 { "ADDRESS", "address" },
						 { "STATUS", "status" },
						 { "REPEATS", "repeats" },
						 { "SUBJECT", "subject" },
						 { "NAME", "subjectName" },
						 { "ACTION", "action" },
						 { 0 } };

	return list(args, "audit", columns, err);
}

int command_usage(struct args *args, struct error *err)
{
	static const struct column columns[] = { { "SANDBOX", "sandboxId" },
						 { "FROM", "startedAt" },
						 { "TO", "endedAt" },
						 { "VCPUS", "cpus" },
						 { "MEMORY MIB", "memoryMib" },
						 { "DISK MIB", "diskMib" },
						 { 0 } };
	autofree char *selection = NULL;
	struct client client;

	if (json_object_get(args->named, "records"))
		return list(args, "usage/records", columns, err);
	if (client_connect(&client, err) < 0 || !(selection = selection_of(&client, args, err)))
		return -1;

	autofree char *path = xasprintf("/v1/usage?%s", selection + (*selection == '&'));

	return show_fields(args, client_ask(&client, "GET", path, NULL, err));
}

static int print_bytes(void *context, const char *data, size_t len, struct error *err)
{
	fwrite(data, 1, len, stdout);
	return 0;
}

int command_metrics(struct args *args, struct error *err)
{
	struct call call = { "GET", "/v1/metrics", .on_bytes = print_bytes };
	struct client client;

	return client_connect(&client, err) ?: client_call(&client, &call, err);
}
