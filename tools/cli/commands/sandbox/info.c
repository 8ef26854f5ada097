/* info and logs */
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/printable.h"
#include "lib/base/text.h"
#include "tools/cli/client/client.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/io/table.h"

#define FOLLOW_EVERY_US 500000

int command_info(struct args *args, struct error *err)
{
	const char *id = args->operands[0];
	autofree char *path = id ? client_sandbox_path(id, "", err) : xstrdup("/v1/status");
	struct call call = { .method = "GET", .path = path };
	struct client client;

	if (!path || client_connect(&client, err) < 0 || client_call(&client, &call, err) < 0)
		return -1;

	autojson json_t *answer = call.answer;

	if (args->json) {
		print_json(answer);
		return 0;
	}
	table_print_fields(answer);
	return 0;
}

/* Prints what there is from the offset on. Gives 1 once nobody reads it, and else 0 or -1. */
static int print_log(const struct client *client, const char *id, const char *log, size_t *offset,
		     bool is_last, struct error *err)
{
	for (bool has_more = true; has_more;) {
		autofree char *rest = xasprintf("/log?log=%s&offset=%zu", log, *offset);
		autojson json_t *page = client_ask_sandbox(client, "GET", id, rest, NULL, err);
		const char *data = text_field(page, "data");
		autobuffer struct buffer bytes = { 0 };

		if (!page)
			return -1;
		if (!base64_decode(&bytes, data, strlen(data)))
			return error_set(err, 0, "bad answer from the daemon");
		has_more = json_is_true(json_object_get(page, "more"));

		/* A page may end within a character or a line end. */
		const char *text = buffer_text(&bytes), *last_line = memrchr(text, '\n', bytes.len);
		size_t whole_lines = last_line ? (size_t)(last_line + 1 - text) : 0;
		size_t len = has_more  ? whole_lines ?: bytes.len
			     : is_last ? bytes.len
				       : whole_lines;
		autofree char *shown = printable_lines(text, len);

		if (write_full(STDOUT_FILENO, shown, strlen(shown)) < 0)
			return errno == EPIPE ? 1 : error_set(err, errno, "write the log");
		*offset += len;
	}
	return 0;
}

int command_logs(struct args *args, struct error *err)
{
	bool is_trace = json_object_get(args->sandbox, "trace");
	const char *id = args->operands[0];
	struct client client;

	if (client_connect(&client, err) < 0)
		return -1;
	for (size_t offset = 0, round = 0;; round++) {
		autojson json_t *sandbox = client_ask_sandbox(&client, "GET", id, "", NULL, err);

		if (!sandbox)
			return -1;
		if (!round && !is_trace && json_is_true(json_object_get(sandbox, "main")))
			log_line("this is the kernel's console; 'sbx attach %s main' prints the "
				 "main "
				 "command's output",
				 id);

		bool is_last =
			!json_object_get(args->named, "follow") || sandbox_has_ended(sandbox);
		int result = print_log(&client, id, is_trace ? "trace" : "console", &offset,
				       is_last, err);

		if (result || is_last)
			return MIN(result, 0);
		usleep(FOLLOW_EVERY_US);
	}
}
