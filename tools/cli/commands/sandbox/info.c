/* info and logs */
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/printable.h"
#include "lib/base/text.h"
#include "tools/cli/client/client.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/io/table.h"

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

int command_logs(struct args *args, struct error *err)
{
	const char *log = json_object_get(args->sandbox, "trace") ? "trace" : "console";
	struct client client;

	if (client_connect(&client, err) < 0)
		return -1;
	for (size_t offset = 0;;) {
		autofree char *rest = xasprintf("/log?log=%s&offset=%zu", log, offset);
		autofree char *path = client_sandbox_path(args->operands[0], rest, err);
		struct call call = { .method = "GET", .path = path };
		autobuffer struct buffer bytes = { 0 };

		if (!path || client_call(&client, &call, err) < 0)
			return -1;

		autojson json_t *page = call.answer;
		const char *data = text_field(page, "data");

		if (!base64_decode(&bytes, data, strlen(data)))
			return error_set(err, 0, "bad answer from the daemon");
		bool has_more = json_is_true(json_object_get(page, "more"));
		const char *last_line = has_more ? memrchr(bytes.data, '\n', bytes.len) : NULL;
		/* A page may end within a character or a line end. */
		size_t len = last_line ? (size_t)(last_line + 1 - bytes.data) : bytes.len;
		autofree char *shown = printable_lines(bytes.data, len);

		if (write_full(STDOUT_FILENO, shown, strlen(shown)) < 0)
			return errno == EPIPE ? 0 : error_set(err, errno, "write the log");
		if (!has_more)
			return 0;
		offset += len;
	}
}
