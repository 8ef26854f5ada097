/* sbx files: a verb for each of the routes for files. */
#include <stdio.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "tools/cli/client/remote_path.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/io/table.h"
#include "tools/cli/options/nearest.h"

struct task {
	const struct args *args;
	struct client client;
	struct remote_path remote;
	struct buffer parameters; /* the verb's options, which are named as in the API */
};

static char *url_for(const struct task *task, const char *route)
{
	return remote_path_url(&task->remote, route, buffer_text(&task->parameters));
}

static void print_name(const json_t *entry, const char *key, const char *exact_key)
{
	const char *exact = text_field(entry, exact_key);
	autobuffer struct buffer bytes = { 0 };

	base64_decode(&bytes, exact, strlen(exact));
	table_print_text(bytes.len ? bytes.data : text_field(entry, key));
}

static void print_entry(const json_t *entry)
{
	printf("%-9s  %s  %5lld  %5lld  %12lld  %.19sZ  ", text_field(entry, "type"),
	       text_field(entry, "mode"), number_field(entry, "uid"), number_field(entry, "gid"),
	       number_field(entry, "size"), text_field(entry, "modifiedAt"));
	print_name(entry, "name", "nameBase64");
	if (*text_field(entry, "target")) {
		printf(" -> ");
		print_name(entry, "target", "targetBase64");
	}
	putchar('\n');
}

static void print_heading(void)
{
	printf("%-9s  %s  %5s  %5s  %12s  %-20s  %s\n", "TYPE", "MODE", "UID", "GID", "SIZE",
	       "MODIFIED", "NAME");
}

static void print_listed(const json_t *entry, bool as_json, bool is_first)
{
	if (as_json) {
		printf("%s\n  ", is_first ? "[" : ",");
		json_dumpf(entry, stdout, 0);
		return;
	}
	if (is_first)
		print_heading();
	print_entry(entry);
}

/* Each page is printed as it comes, since the guest decides how many there are. */
static int list(struct task *task, struct error *err)
{
	size_t count = 0, i;
	json_t *entry;

	do {
		autofree char *url = url_for(task, "");
		autojson json_t *page = client_ask(&task->client, "GET", url, NULL, err);

		if (!page)
			return -1;
		json_array_foreach(json_object_get(page, "entries"), i, entry)
			print_listed(entry, task->args->json, count++ == 0);
		buffer_free(&task->parameters);
		if (*text_field(page, "nextCursor"))
			client_add_parameter(&task->parameters, "cursor",
					     text_field(page, "nextCursor"));
	} while (task->parameters.len && !ferror(stdout));
	if (task->args->json)
		puts(count ? "\n]" : "[]");
	return 0;
}

static int describe(struct task *task, struct error *err)
{
	autofree char *url = url_for(task, "/stat");
	autojson json_t *entry = client_ask(&task->client, "GET", url, NULL, err);

	if (!entry)
		return -1;
	if (task->args->json) {
		print_json(entry);
	} else {
		print_heading();
		print_entry(entry);
	}
	return 0;
}

static int write_to_stdout(void *context, const char *data, size_t len, struct error *err)
{
	if (write_full(STDOUT_FILENO, data, len) < 0)
		return error_set(err, errno, "write to standard output");
	return 0;
}

static int print_content(struct task *task, struct error *err)
{
	autofree char *url = url_for(task, "/content");
	struct call call = { "GET", url, .on_bytes = write_to_stdout };

	return client_call(&task->client, &call, err) < 0 && err->code != EPIPE ? -1 : 0;
}

static int put_content(struct task *task, struct error *err)
{
	autofree char *url = url_for(task, "/content");
	struct call call = { "PUT", url, .upload_fd = &(int){ STDIN_FILENO } };

	return client_call(&task->client, &call, err);
}

static int remove_path(struct task *task, struct error *err)
{
	autofree char *url = url_for(task, "");

	return client_ask(&task->client, "DELETE", url, NULL, err) ? 0 : -1;
}

/* Takes body over, and adds the options to it. */
static int post(struct task *task, const char *route, json_t *body, struct error *err)
{
	autofree char *url = xasprintf("/v1/%s/%s/files%s", task->remote.collection,
				       task->remote.sandbox, route);
	autojson json_t *whole = body;

	json_object_update(whole, task->args->named);
	if (task->remote.user)
		json_object_set_new(whole, "user", json_string(task->remote.user));
	return client_ask(&task->client, "POST", url, whole, err) ? 0 : -1;
}

static int make_directory(struct task *task, struct error *err)
{
	return post(task, "/mkdir",
		    json_pack("{so}", "path", json_from_argument(task->remote.path)), err);
}

static int move(struct task *task, struct error *err)
{
	const char *to = task->args->operands[2];
	struct remote_path named;

	if (remote_path_parse(&named, to, NULL)) {
		if (!text_equal(named.sandbox, task->remote.sandbox))
			return error_set(err, 0, "mv stays within one sandbox; use 'sbx cp'");
		to = named.path;
	}
	return post(task, "/move",
		    json_pack("{so so}", "from", json_from_argument(task->remote.path), "to",
			      json_from_argument(to)),
		    err);
}

static int print_change(void *context, json_t *event, struct error *err)
{
	const struct task *task = context;

	if (text_equal(text_field(event, "type"), "watching"))
		log_line("watching %s", task->remote.path);
	if (!text_equal(text_field(event, "type"), "change"))
		return 0;
	if (task->args->json) {
		json_dumpf(event, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
	} else {
		printf("%-10s  ", text_field(event, "change"));
		print_name(event, "path", "pathBase64");
	}
	putchar('\n');
	return fflush(stdout) == 0 ? 0 : error_set(err, errno, "write to standard output");
}

static int watch(struct task *task, struct error *err)
{
	autofree char *url = url_for(task, "/watch");
	struct call call = { "GET", url, .on_event = print_change, .context = task };

	return client_call(&task->client, &call, err) < 0 && err->code != EPIPE ? -1 : 0;
}

static const struct verb {
	const char *name;
	int (*perform)(struct task *task, struct error *err);
	const char *options; /* no option's name is part of another's */
} verbs[] = {
	{ "ls", list, "" },
	{ "stat", describe, "follow" },
	{ "cat", print_content, "offset length" },
	{ "put", put_content, "mode" },
	{ "mkdir", make_directory, "mode" },
	{ "mv", move, "overwrite" },
	{ "rm", remove_path, "recursive" },
	{ "watch", watch, "recursive exclude" },
};

static int read_options(struct task *task, const struct verb *verb, struct error *err)
{
	const char *name;
	json_t *value;

	json_object_foreach(task->args->named, name, value)
		if (!strstr(verb->options, name))
			return error_set(err, 0, "%s takes no --%s", verb->name, name);
	client_add_parameters(&task->parameters, task->args->named);
	return 0;
}

static const struct verb *parse(struct task *task, struct error *err)
{
	const struct args *args = task->args;
	struct nearest nearest = { .typed = args->operands[0] };

	for (const struct verb *verb = verbs; verb < verbs + ARRAY_SIZE(verbs); verb++) {
		bool takes_two = verb->perform == move;

		nearest_consider(&nearest, verb->name);
		if (!text_equal(args->operands[0], verb->name))
			continue;
		if (args->operand_count == 2 + takes_two &&
		    remote_path_parse(&task->remote, args->operands[1], args->command))
			return read_options(task, verb, err) < 0 ? NULL : verb;
		error_set(err, 0, "expected: sbx files %s ID:PATH%s", verb->name,
			  takes_two ? " NEW_PATH" : "");
		return NULL;
	}

	autofree char *question = nearest_question(&nearest, "");

	error_set(err, 0, "unknown verb \"%s\"%s", args->operands[0], question);
	return NULL;
}

int command_files(struct args *args, struct error *err)
{
	struct task task = { .args = args };
	const struct verb *verb = parse(&task, err);

	if (!verb) {
		log_line("%s; see 'sbx files --help'", err->text);
		return EXIT_USAGE;
	}
	return client_connect(&task.client, err) ?: verb->perform(&task, err);
}
