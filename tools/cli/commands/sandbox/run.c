/* run, exec and shell: starting a command. */
#include <fnmatch.h>
#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/sandbox/follow.h"
#include "tools/cli/commands/show.h"
#include "tools/cli/io/terminal.h"

#define EXIT_NOT_FOUND 127
/* A name with a tag, a digest or a registry. No program of the default image looks like that. */
#define IMAGE_REFERENCE "@([a-z0-9]*:*|+([a-z0-9-]).+([a-z0-9.-])/*)"

static bool has_option(const struct args *args, const char *name)
{
	return json_object_get(args->named, name);
}

static void describe_command(struct args *args, char *const *argv, bool has_terminal)
{
	autojson json_t *arguments = json_array();

	for (; *argv; argv++)
		json_array_append_new(arguments, json_from_argument(*argv));
	if (json_array_size(arguments))
		json_object_set(args->command, "argv", arguments);
	if (has_terminal)
		json_object_set_new(args->command, "terminal", terminal_size());
}

static int start_and_follow(const struct args *args, const char *path, struct error *err)
{
	json_t *command = args->command;
	struct follow_options options = {
		.sends_stdin = !has_option(args, "no-stdin") && follow_has_stdin(),
		.has_terminal = json_object_get(command, "terminal"),
		.owns_sandbox = json_object_get(command, "sandbox"),
	};
	struct call call = { "POST", path, .body = command };
	struct client client;

	json_object_set_new(command, "openStdin", json_boolean(options.sends_stdin));
	return client_connect(&client, err) ?: follow_command(&client, &call, &options, err);
}

static json_t *start_detached(const struct client *client, struct args *args, const char *id,
			      struct error *err)
{
	if (has_option(args, "open-stdin") || has_option(args, "interactive"))
		json_object_set_new(args->command, "openStdin", json_true());
	if (has_option(args, "no-stdin"))
		json_object_set_new(args->command, "openStdin", json_false());
	return client_ask_sandbox(client, "POST", id, "/commands", args->command, err);
}

static int exec(struct args *args, char *const *argv, bool has_terminal, struct error *err)
{
	autofree char *path = client_sandbox_path(args->operands[0], "/exec", err);
	struct client client;

	if (!path)
		return -1;
	describe_command(args, argv, has_terminal);
	json_object_set(args->command, "env", args->env);
	if (!has_option(args, "detach"))
		return start_and_follow(args, path, err);
	return client_connect(&client, err)
		       ?: show_field(args, start_detached(&client, args, args->operands[0], err),
				     "id");
}

/* Docker's first operand is the image. */
static bool may_start_with_image(const struct args *args)
{
	return args->operand_count && !args->has_dashes &&
	       !json_object_get(args->sandbox, "image") && !json_object_get(args->sandbox, "from");
}

static void take_image_operand(struct args *args)
{
	int taken = args->operands[1] && text_equal(args->operands[1], "--") ? 2 : 1;

	json_object_set_new(args->sandbox, "image", json_from_text(args->operands[0]));
	args->operands += taken;
	args->operand_count -= taken;
}

/* The sandbox is one like any other, and outlasts its command. */
static int run_detached(struct args *args, struct error *err)
{
	bool runs_main = !args->operand_count;
	autojson json_t *sandbox = NULL, *command = NULL;
	struct client client;

	/* Nobody would see that there is no such program. */
	if (may_start_with_image(args) && *args->operands[0] != '/')
		return error_set(
			err, 0,
			"write --image %s if that is an image, or -- before it if it is a command",
			args->operands[0]);
	if (has_option(args, "rm"))
		return error_set(
			err, 0,
			"with -d the sandbox outlasts its command, so leave out --rm; 'sbx "
			"new --ttl TIME --on-expiry delete' makes one that goes by itself");
	if (runs_main && json_object_size(args->command))
		return error_set(err, 0,
				 "with -d, name the command that -u, -w or --timeout is for");
	if (runs_main)
		json_object_set_new(args->sandbox, "main", json_true());
	describe_command(args, args->operands, has_option(args, "tty"));
	if (client_connect(&client, err) < 0 || !(sandbox = create_sandbox(&client, args, err)))
		return -1;

	const char *id = text_field(sandbox, "id");

	if (!runs_main && !(command = start_detached(&client, args, id, err))) {
		json_decref(change_sandbox(&client, id, "", NULL, &(struct error){ 0 }));
		return -1;
	}
	log_line("'sbx attach %s %s' prints its output", id,
		 runs_main ? "main" : text_field(command, "id"));
	puts(id);
	return 0;
}

static int run_to_end(struct args *args, struct error *err)
{
	describe_command(args, args->operands, has_option(args, "tty"));
	json_object_set(args->sandbox, "env", args->env);
	json_object_set(args->command, "sandbox", args->sandbox);

	int status = start_and_follow(args, "/v1/run", err);
	struct client client;

	if (status >= 0 || !json_object_get(args->sandbox, "image") ||
	    client_connect(&client, &(struct error){ 0 }) < 0 ||
	    obtain_missing_image(&client, args, err) < 0)
		return status;
	return start_and_follow(args, "/v1/run", err);
}

int command_run(struct args *args, struct error *err)
{
	if (may_start_with_image(args) &&
	    fnmatch(IMAGE_REFERENCE, args->operands[0], FNM_EXTMATCH) == 0)
		take_image_operand(args);

	int status = has_option(args, "detach") ? run_detached(args, err) : run_to_end(args, err);

	if (status == EXIT_NOT_FOUND && may_start_with_image(args) &&
	    !strchr(args->operands[0], '/'))
		log_line("if %s is an image, write --image %s or %s:latest", args->operands[0],
			 args->operands[0], args->operands[0]);
	return status;
}

int command_exec(struct args *args, struct error *err)
{
	return exec(args, args->operands + 1, has_option(args, "tty"), err);
}

int command_shell(struct args *args, struct error *err)
{
	char *argv[] = { "sh", "-c", "command -v bash >/dev/null && exec bash; exec sh", NULL };

	return exec(args, argv, isatty(STDIN_FILENO), err);
}
