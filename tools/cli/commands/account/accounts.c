#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/show.h"
#include "tools/cli/commands/verbs.h"

#define RECOVERY_PREFIX "sbx_recover_"

/* With no name, about the caller's own. */
static json_t *ask(const struct client *client, const char *method, const char *name,
		   const char *rest, json_t *body, struct error *err)
{
	autofree char *own = xasprintf("/v1/account%s", rest);

	return name ? client_ask_about(client, method, "accounts", name, rest, body, err)
		    : client_ask(client, method, own, body, err);
}

static int show(const struct client *client, struct args *args, char **operands, struct error *err)
{
	return show_fields(args, ask(client, "GET", operands[0], "", NULL, err));
}

static int list(const struct client *client, struct args *args, char **operands, struct error *err)
{
	static const struct column columns[] = { { "ID", "id" },	{ "NAME", "name" },
						 { "STATE", "state" },	{ "OPERATOR", "operator" },
						 { "IN USE", "inUse" }, { 0 } };

	return show_table(args, client_list(client, "accounts", "", err), columns);
}

static int create(const struct client *client, struct args *args, char **operands,
		  struct error *err)
{
	json_object_set_new(args->body, "name", json_from_text(operands[0]));
	return show_field(args, client_ask(client, "POST", "/v1/accounts", args->body, err),
			  "secret");
}

static int set(const struct client *client, struct args *args, char **operands, struct error *err)
{
	return show_fields(args, ask(client, "PATCH", operands[0], "", args->body, err));
}

static int replace_key(const struct client *client, struct args *args, char **operands,
		       struct error *err)
{
	if (can_ask(args) && confirm(args,
				     "This revokes the account's first key, and ends the keys, "
				     "hosted ports, share codes,\n"
				     "webhooks and shells that were made with it. 'sbx key replace "
				     "first' would keep those.",
				     "yes", err) < 0)
		return -1;
	return show_field(args, ask(client, "POST", operands[0], "/key", NULL, err), "secret");
}

static long long in_use(const json_t *account, const char *what)
{
	return number_field(json_object_get(account, "inUse"), what);
}

static char *warn_of_closing(const json_t *account)
{
	return xasprintf(json_is_true(json_object_get(account, "zeroDataRetention"))
				 ? "The account has zero data retention, so this deletes its %lld "
				   "sandboxes for good.\n%s"
				 : "This stops the account's %lld sandboxes.\n%s",
			 in_use(account, "sandboxes"),
			 "Its keys, share codes and hosted ports end. After 30 days all its data "
			 "is deleted.");
}

static char *warn_of_erasing(const json_t *account)
{
	return xasprintf("This deletes the account's %lld sandboxes, and its snapshots, images and "
			 "secrets,\n"
			 "which count as %lld MiB of disk in all. It cannot be undone.",
			 in_use(account, "sandboxes"), in_use(account, "diskMib"));
}

static json_t *ask_once_confirmed(const struct client *client, struct args *args, const char *name,
				  const char *route, char *(*warn)(const json_t *account),
				  struct error *err)
{
	autojson json_t *account = ask(client, "GET", name, "", NULL, err);
	autofree char *warning = warn(account);
	autojson json_t *body = json_pack("{ss}", "confirm", text_field(account, "id"));

	if (!account ||
	    confirm(args, warning,
		    text_or_null(text_field(account, "name")) ?: text_field(account, "id"),
		    err) < 0)
		return NULL;
	return ask(client, "POST", name, route, body, err);
}

static int close_account(const struct client *client, struct args *args, char **operands,
			 struct error *err)
{
	json_t *answer =
		ask_once_confirmed(client, args, operands[0], "/close", warn_of_closing, err);

	if (answer)
		log_line("keep this code: until %.10s, 'sbx account reopen CODE' brings the "
			 "account back",
			 text_field(json_object_get(answer, "account"), "erasedAfter"));
	return show_field(args, answer, "recoveryCode");
}

static int erase(const struct client *client, struct args *args, char **operands, struct error *err)
{
	return show_field(
		args, ask_once_confirmed(client, args, operands[0], "/erase", warn_of_erasing, err),
		NULL);
}

static int reopen(const struct client *client, struct args *args, char **operands,
		  struct error *err)
{
	autojson json_t *body = json_pack("{so}", "recoveryCode", json_from_text(operands[0]));

	return show_field(args,
			  text_after(operands[0], RECOVERY_PREFIX)
				  ? ask(client, "POST", NULL, "/reopen", body, err)
				  : ask(client, "POST", operands[0], "/reopen", NULL, err),
			  "secret");
}

int command_account(struct args *args, struct error *err)
{
	static const struct verb verbs[] = {
		{ "show", "[NAME]", 0, 1, show },
		{ "ls", "", 0, 0, list },
		{ "create", "NAME", 1, 1, create },
		{ "set", "NAME", 1, 1, set },
		{ "key", "NAME", 1, 1, replace_key },
		{ "close", "[NAME]", 0, 1, close_account },
		{ "reopen", "CODE|NAME", 1, 1, reopen },
		{ "erase", "[NAME]", 0, 1, erase },
		{ 0 },
	};
	struct client client;

	/* Whoever has closed an account has no key. */
	if (text_equal(args->operands[0], "reopen") && args->operands[1])
		return client_connect_without_key(&client, err)
			       ?: reopen(&client, args, args->operands + 1, err);
	return verbs_run("account", verbs, args, err);
}
