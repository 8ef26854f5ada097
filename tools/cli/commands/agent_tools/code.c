/* sbx code: runs code in a sandbox's interpreter, from a file or as it is typed. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/printable.h"
#include "lib/base/text.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/io/input_file.h"

#define CODE_MAX MIB
#define EXIT_TIMED_OUT 124

struct session {
	struct client client;
	struct args *args;
	char *path;
	unsigned saved;
	int status;
};

static atomic_bool is_interrupted;

static void print_text(const json_t *text, FILE *stream)
{
	autofree char *shown =
		isatty(fileno(stream))
			? printable_lines(json_string_value(text) ?: "", json_string_length(text))
			: NULL;

	fwrite(shown ?: json_string_value(text) ?: "", 1, shown ? strlen(shown) : json_string_length(text), stream);
	fflush(stream);
}

static int save(struct session *session, const char *form, const json_t *content, struct error *err)
{
	const char *folder = json_string_value(json_object_get(session->args->named, "save"));
	autobuffer struct buffer bytes = { 0 };

	if (!folder) {
		log_line("it has shown a picture; --save FOLDER keeps those");
		return 0;
	}
	if (text_equal(form, "svg"))
		buffer_append(&bytes, json_string_value(content), json_string_length(content));
	else
		base64_decode(&bytes, json_string_value(content), json_string_length(content));
	mkdir(folder, 0777);
	for (;;) {
		autofree char *path = xasprintf("%s/result-%u.%s", folder, ++session->saved, form);
		autoclose int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

		if (fd < 0 && errno == EEXIST)
			continue;
		if (fd < 0 || write_full(fd, bytes.data, bytes.len) < 0)
			return error_set(err, errno, "write %s", path);
		log_line("saved %s", path);
		return 0;
	}
}

static int show_result(struct session *session, const json_t *result, struct error *err)
{
	static const char *const pictures[] = { "png", "jpeg", "svg", "pdf" };

	for (size_t i = 0; i < ARRAY_SIZE(pictures); i++)
		if (json_is_string(json_object_get(result, pictures[i])))
			return save(session, pictures[i], json_object_get(result, pictures[i]),
				    err);
	print_text(json_object_get(result, "text"), stdout);
	putchar('\n');
	return 0;
}

static int status_of(const json_t *ending)
{
	return json_is_true(json_object_get(ending, "timedOut"))
		       ? EXIT_TIMED_OUT
		       : json_is_object(json_object_get(ending, "error"));
}

static int on_event(void *context, json_t *event, struct error *err)
{
	struct session *session = context;
	const json_t *error = json_object_get(event, "error");

	if (json_object_get(event, "result"))
		return show_result(session, json_object_get(event, "result"), err);
	print_text(json_object_get(event, "text"),
		   text_equal(text_field(event, "stream"), "stdout") ? stdout : stderr);
	if (json_is_object(error)) {
		print_text(json_object_get(error,
					   *text_field(error, "traceback") ? "traceback" : "value"),
			   stderr);
		fputc('\n', stderr);
	}
	if (json_is_true(json_object_get(event, "truncated")))
		log_line("a result was too large, and is left out");
	session->status = status_of(event);
	return 0;
}

static int run(struct session *session, struct error *err)
{
	struct call call = { "POST",
			     session->path,
			     session->args->body,
			     .on_event = session->args->json ? NULL : on_event,
			     .context = session,
			     .is_cancelled = &is_interrupted };
	int result = client_call(&session->client, &call, err);
	autojson json_t *answer = call.answer;

	if (result < 0 || !session->args->json)
		return result ?: session->status;
	print_json(answer);
	return status_of(answer);
}

static void note_interrupt(int signal)
{
	is_interrupted = true;
}

/* A line that opens a block begins a piece of code that an empty line ends. False at the end. */
static bool read_piece(struct buffer *code)
{
	autofree char *line = NULL;
	size_t size = 0;

	for (fputs(">>> ", stderr); getline(&line, &size, stdin) > 0; fputs("... ", stderr)) {
		size_t len = strcspn(line, "\n");
		bool goes_on = len && (code->len || strchr(":{([\\", line[len - 1]));

		buffer_printf(code, "%s", line);
		if (!goes_on)
			return true;
	}
	buffer_free(code);
	clearerr(stdin);
	fputc('\n', stderr);
	return is_interrupted;
}

static int converse(struct session *session, struct error *err)
{
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = note_interrupt }, NULL);
	for (;;) {
		autobuffer struct buffer code = { 0 };

		is_interrupted = false;
		if (!read_piece(&code))
			return 0;
		json_object_set_new(session->args->body, "code",
				    json_from_bytes(buffer_text(&code), code.len));
		if (code.len > 1 && run(session, err) < 0 && !is_interrupted)
			return -1;
	}
}

static void guess_language(json_t *body, const char *file)
{
	static const char *const languages[][2] = { { ".js", "javascript" },
						    { ".mjs", "javascript" },
						    { ".ts", "typescript" },
						    { ".sh", "bash" } };

	for (size_t i = 0; i < ARRAY_SIZE(languages); i++)
		if (text_equal(strrchr(file, '.') ?: "", languages[i][0]) &&
		    !json_object_get(body, "language") && !json_object_get(body, "context"))
			json_object_set_new(body, "language", json_string(languages[i][1]));
}

int command_code(struct args *args, struct error *err)
{
	autofree char *path = client_sandbox_path(args->operands[0], "/code", err);
	struct session session = { .args = args, path };
	const char *file = args->operands[1];
	bool has_code = json_object_get(args->body, "code");

	if (file && has_code) {
		log_line("give a file or --code, and not both");
		return EXIT_USAGE;
	}
	if (!path || client_connect(&session.client, err) < 0)
		return -1;
	json_object_set(args->body, "env", args->env);
	guess_language(args->body, file ?: "");
	if (!file && !has_code && isatty(STDIN_FILENO))
		return converse(&session, err);
	return !has_code && input_file_into(args->body, "code", file ?: "-", CODE_MAX, err) < 0
		       ? -1
		       : run(&session, err);
}
