#include <ctype.h>
#include <stdio.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/home/home.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/verbs.h"
#include "tools/cli/io/input_file.h"
#include "tools/cli/io/table.h"
#include "tools/cli/local/subprocess.h"

#define EXIT_NEGATIVE 3
#define EXIT_PROBE_FAILED 4
#define FILE_MAX (256 * KIB)
#define NAME_WIDTH 18

static void print_value(const json_t *value)
{
	autofree char *text =
		json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(15));

	table_print_text(json_string_value(value) ?: text);
	putchar('\n');
}

/* A line for each item or member. Most of it is a stranger's text. */
static void print_field(const char *name, json_t *value)
{
	const char *key;
	json_t *part;
	size_t i = 0;

	json_object_foreach(value, key, part) {
		printf("%-*s", NAME_WIDTH, i++ ? "" : name);
		table_print_text(key);
		fputs(": ", stdout);
		print_value(part);
	}
	json_array_foreach(value, i, part) {
		printf("%-*s", NAME_WIDTH, i ? "" : name);
		print_value(part);
	}
	if (!json_is_object(value) && !json_is_array(value)) {
		printf("%-*s", NAME_WIDTH, name);
		print_value(value);
	}
}

/* Takes report over, and gives the exit status. */
static int show(const struct args *args, json_t *report)
{
	autojson json_t *owned = report;
	const char *outcome = text_field(owned, "outcome"), *name;
	json_t *value;

	if (!owned)
		return -1;
	if (args->json) {
		print_json(owned);
	} else {
		json_object_foreach(owned, name, value)
			if (!text_equal(name, "limits"))
				print_field(name, value);
		print_field("limits", json_object_get(owned, "limits"));
	}
	return text_equal(outcome, "positive")	 ? 0
	       : text_equal(outcome, "negative") ? EXIT_NEGATIVE
						 : EXIT_PROBE_FAILED;
}

/* The options that name a file, each for the field of the same name. */
static int read_files(struct args *args, struct error *err)
{
	static const char *const fields[] = { "key", "secret", "ca" };

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		const char *path = json_string_value(json_object_get(args->named, fields[i]));

		if (path && input_file_into(args->body, fields[i], path, FILE_MAX, err) < 0)
			return -1;
	}

	const char *secret = text_field(args->body, "secret");
	size_t len = strlen(secret);

	len -= len && secret[len - 1] == '\n';
	len -= len && secret[len - 1] == '\r';
	return *secret ? json_object_set_new(args->body, "secret", json_stringn(secret, len)) : 0;
}

static json_t *inspect_here(const char *kind, json_t *input, struct error *err)
{
	autojson json_t *order = json_pack("{ss sO ss}", "kind", kind, "input", input,
					   "observedFrom", "this machine");
	autofree char *program = path_beside_program("sbx-inspect"), *text = json_dumps(order, 0);
	autobuffer struct buffer output = { 0 };

	subprocess_filter((char *[]){ program, NULL }, text, strlen(text), SHOW_ERRORS, &output);

	autojson json_t *answer = json_loads(buffer_text(&output), 0, NULL);

	error_set(err, 0, "%s",
		  text_or_null(text_field(answer, "error"))
			  ?: "sbx-inspect ended without a result");
	return json_incref(json_object_get(answer, "result"));
}

/* With no daemon, so that the token stays on this machine. */
static int inspect_jwt(struct args *args, struct error *err)
{
	const char *token = args->operands[1] ?: "-";
	bool verifies =
		json_object_get(args->named, "key") || json_object_get(args->named, "secret");

	if (args->operand_count > 2 || (!verifies && json_object_size(args->body))) {
		log_line("expected: sbx inspect jwt [--key FILE | --secret FILE] [--algorithm "
			 "NAME] [TOKEN]");
		return EXIT_USAGE;
	}
	if (!text_equal(token, "-"))
		json_object_set_new(args->body, "token", json_from_text(token));
	else if (input_file_into(args->body, "token", "-", FILE_MAX, err) < 0)
		return -1;
	return read_files(args, err)
		       ?: show(args, inspect_here(verifies ? "jwt-verify" : "jwt-decode",
						  args->body, err));
}

/* Gives the operands these names, in turn. */
static int ask(const struct client *client, struct args *args, const char *first,
	       const char *second, struct error *err)
{
	autofree char *path = xasprintf("/v1/inspect/%s", args->operands[0]);
	const char *subject = args->operands[1];
	bool lacks_scheme = text_equal(first, "url") && !strstr(subject, "://");
	autofree char *text = xasprintf("%s%s", lacks_scheme ? "https://" : "", subject);

	json_object_set_new(args->body, first, json_from_text(text));
	if (args->operands[2])
		json_object_set_new(args->body, second, json_from_text(args->operands[2]));
	return read_files(args, err)
		       ?: show(args, client_ask(client, "POST", path, args->body, err));
}

static int ask_about_name(const struct client *client, struct args *args, char **operands,
			  struct error *err)
{
	for (char *letter = operands[1]; letter && *letter; letter++)
		*letter = toupper((uint8_t)*letter);
	return ask(client, args, "name", "type", err);
}

static int ask_about_domain(const struct client *client, struct args *args, char **operands,
			    struct error *err)
{
	return ask(client, args, "domain", "selector", err);
}

static int ask_about_url(const struct client *client, struct args *args, char **operands,
			 struct error *err)
{
	return ask(client, args, "url", "origin", err);
}

static int ask_about_caller(const struct client *client, struct args *args, char **operands,
			    struct error *err)
{
	return show(args, client_ask(client, "GET", "/v1/inspect/caller", NULL, err));
}

/* As "docker inspect" does. */
static int describe_sandbox(struct args *args, struct error *err)
{
	args->json = true;
	return command_info(args, err);
}

int command_inspect(struct args *args, struct error *err)
{
	static const struct verb verbs[] = {
		{ "jwt", "[TOKEN]", 0, 1, NULL }, /* it needs no daemon */
		{ "dns", "NAME [TYPE]", 1, 2, ask_about_name },
		{ "spf", "DOMAIN", 1, 1, ask_about_domain },
		{ "dmarc", "DOMAIN", 1, 1, ask_about_domain },
		{ "dkim", "DOMAIN SELECTOR", 2, 2, ask_about_domain },
		{ "headers", "URL", 1, 1, ask_about_url },
		{ "tls", "URL", 1, 1, ask_about_url },
		{ "redirects", "URL", 1, 1, ask_about_url },
		{ "cors", "URL ORIGIN", 2, 2, ask_about_url },
		{ "caller", "", 0, 0, ask_about_caller },
		{ 0 },
	};
	const struct verb *verb = verbs;

	if (text_equal(args->operands[0], "jwt"))
		return inspect_jwt(args, err);
	while (verb->name && !text_equal(verb->name, args->operands[0]))
		verb++;
	return verb->name || args->operands[1] ? verbs_run("inspect", verbs, args, err)
					       : describe_sandbox(args, err);
}
