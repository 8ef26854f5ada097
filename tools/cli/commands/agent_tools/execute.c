#include "lib/base/cleanup.h"
#include "lib/base/printable.h"
#include "lib/base/text.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/io/input_file.h"

#define CODE_MAX MIB

static bool has_suffix(const char *path, const char *suffix)
{
	return text_equal(strrchr(path, '.') ?: "", suffix);
}

static void print_to_stderr(const json_t *text)
{
	autofree char *shown = printable_lines(json_string_value(text), json_string_length(text));

	fputs(shown, stderr);
}

static void print_for_people(const json_t *result)
{
	const json_t *logs = json_object_get(result, "logs"),
		     *error = json_object_get(result, "error");

	print_to_stderr(logs);
	if (!json_is_object(error)) {
		print_json(json_object_get(result, "value"));
		return;
	}
	fprintf(stderr, "sbx: %s: ", text_field(error, "code"));
	print_to_stderr(json_object_get(error, "message"));
	fputc('\n', stderr);
}

int command_execute(struct args *args, struct error *err)
{
	const char *path = args->operands[0] ?: "-";
	struct client client;

	if (!json_object_get(args->body, "language") && has_suffix(path, ".py"))
		json_object_set_new(args->body, "language", json_string("python"));
	if (input_file_into(args->body, "code", path, CODE_MAX, err) < 0 ||
	    client_connect(&client, err) < 0)
		return -1;

	autojson json_t *result = client_ask(&client, "POST", "/v1/execute", args->body, err);

	if (!result)
		return -1;
	if (args->json)
		print_json(result);
	else
		print_for_people(result);
	return json_is_object(json_object_get(result, "error"));
}
