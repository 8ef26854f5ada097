#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/show.h"
#include "tools/cli/commands/verbs.h"

#define ROUTE "/v1/data-retention"

static int change(const struct client *client, struct args *args, const char *field, bool value,
		  struct error *err)
{
	autojson json_t *body = json_pack("{sb sb}", field, value, "confirm", true);

	return show_fields(args, client_ask(client, "PATCH", ROUTE, body, err));
}

static int status(const struct client *client, struct args *args, char **operands,
		  struct error *err)
{
	return show_fields(args, client_ask(client, "GET", ROUTE, NULL, err));
}

static int enable(const struct client *client, struct args *args, char **operands,
		  struct error *err)
{
	autojson json_t *now = client_ask(client, "GET", ROUTE, NULL, err);
	autofree char *warning = xasprintf(
		"This deletes %lld stopped sandboxes and %lld named snapshots now, and from now "
		"on\nevery sandbox that stops. It cannot be undone.",
		number_field(now, "archivedSandboxes"), number_field(now, "namedSnapshots"));

	if (!now || confirm(args, warning, "yes", err) < 0)
		return -1;
	return change(client, args, "zeroDataRetention", true, err);
}

static int disable(const struct client *client, struct args *args, char **operands,
		   struct error *err)
{
	return change(client, args, "zeroDataRetention", false, err);
}

/* What turning the switch off would delete, for the caller to free; or NULL for nothing. */
static char *describe_loss(const char *field, const json_t *now)
{
	long long named = number_field(now, "namedSnapshots"),
		  automatic = number_field(now, "automaticSnapshots"),
		  monitored = number_field(now, "monitoredSandboxes"),
		  sandboxes = number_field(now, "liveSandboxes") +
			      number_field(now, "archivedSandboxes");

	if (text_equal(field, "monitoring"))
		return monitored ? xasprintf("This deletes the logs, the kept output and the "
					     "histories of %lld "
					     "sandboxes,\nand they keep none from now on. It "
					     "cannot be undone.",
					     monitored)
				 : NULL;
	if (!named && !automatic && (!sandboxes || json_is_false(json_object_get(now, field))))
		return NULL;
	return xasprintf(
		"This deletes %lld named and %lld automatic snapshots, with their share "
		"codes,\nand "
		"the %lld present sandboxes can never have one again. It cannot be undone.",
		named, automatic, sandboxes);
}

static int turn_off(const struct client *client, struct args *args, const char *field,
		    struct error *err)
{
	autojson json_t *now = client_ask(client, "GET", ROUTE, NULL, err);
	autofree char *loss = describe_loss(field, now);

	if (!now || (loss && confirm(args, loss, "yes", err) < 0))
		return -1;
	return change(client, args, field, false, err);
}

/* The verb is the field's name. */
static int flip(const struct client *client, struct args *args, char **operands, struct error *err)
{
	if (text_equal(operands[0], "on"))
		return change(client, args, args->operands[0], true, err);
	if (text_equal(operands[0], "off"))
		return turn_off(client, args, args->operands[0], err);
	log_line("expected: sbx data-retention %s on|off", args->operands[0]);
	return EXIT_USAGE;
}

static int delete_stopped(const struct client *client, struct args *args, char **operands,
			  struct error *err)
{
	uint64_t ms = 0;

	if (!text_equal(operands[0], "off") && (!units_parse_ms(operands[0], &ms) || !ms))
		return error_set(err, 0, "\"%s\" is no time; give one such as 12h or 7d, or off",
				 operands[0]);

	autojson json_t *body = json_pack("{sI}", "deleteStoppedAfterMs", (json_int_t)ms);
	json_t *answer = client_ask(client, "PATCH", ROUTE, body, err);
	autofree char *loss = answer ? NULL : xstrdup(strstr(err->text, "this deletes") ?: "");

	if (answer || !*loss)
		return show_fields(args, answer);
	*loss = 'T';
	json_object_set_new(body, "confirm", json_true());
	return confirm(args, loss, "yes", err)
		       ?: show_fields(args, client_ask(client, "PATCH", ROUTE, body, err));
}

int command_retention(struct args *args, struct error *err)
{
	static const struct verb verbs[] = {
		{ "status", "", 0, 0, status },
		{ "enable", "", 0, 0, enable },
		{ "disable", "", 0, 0, disable },
		{ "snapshots", "on|off", 1, 1, flip },
		{ "monitoring", "on|off", 1, 1, flip },
		{ "delete-stopped", "TIME|off", 1, 1, delete_stopped },
		{ 0 },
	};

	return verbs_run("data-retention", verbs, args, err);
}
