#include <limits.h>

#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/show.h"
#include "tools/cli/commands/verbs.h"

static int print_link(const struct client *client, struct args *args, char **operands,
		      struct error *err)
{
	return show_field(args, client_ask(client, "POST", "/v1/sign-ins", args->body, err), "url");
}

static int list(const struct client *client, struct args *args, char **operands, struct error *err)
{
	static const struct column columns[] = { { "ID", "id" },
						 { "CREATED", "createdAt" },
						 { "EXPIRES", "expiresAt" },
						 { "OPENED FROM", "address" },
						 { 0 } };

	return show_table(args, client_list_field(client, "sign-ins", "signIns", "", err), columns);
}

static int revoke_each(const struct client *client, struct args *args, char **operands,
		       struct error *err)
{
	return client_delete_each(client, "sign-ins", operands);
}

int command_dashboard(struct args *args, struct error *err)
{
	static const struct verb verbs[] = {
		{ "", "", 0, 0, print_link },
		{ "ls", "", 0, 0, list },
		{ "revoke", "ID...", 1, INT_MAX, revoke_each },
		{ 0 },
	};

	return verbs_run("dashboard", verbs, args, err);
}
