/* audit, usage and metrics */

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/show.h"

/* Each with its '&'. */
static char *selection_of(const struct args *args)
{
	static const char *const names[] = { "account", "from", "to" };
	autobuffer struct buffer query = { 0 };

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
	autofree char *selection = selection_of(args);
	struct client client;

	return client_connect(&client, err)
		       ?: show_table(
				  args,
				  client_list_field(&client, collection, "records", selection, err),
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
	autofree char *selection = selection_of(args);
	autofree char *path = xasprintf("/v1/usage?%s", selection + (*selection == '&'));
	struct client client;

	if (json_object_get(args->named, "records"))
		return list(args, "usage/records", columns, err);
	return client_connect(&client, err)
		       ?: show_fields(args, client_ask(&client, "GET", path, NULL, err));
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
