/* run, exec and shell: starting a command. */
#include <stdio.h>

#include "lib/base/cleanup.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/sandbox/follow.h"
#include "tools/cli/io/terminal.h"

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

static int start_and_follow(const char *path, json_t *command, struct error *err)
{
	struct follow_options options = {
		.sends_stdin = follow_has_stdin(),
		.has_terminal = json_object_get(command, "terminal"),
		.owns_sandbox = json_object_get(command, "sandbox"),
	};
	struct call call = { "POST", path, .body = command };
	struct client client;

	json_object_set_new(command, "openStdin", json_boolean(options.sends_stdin));
	return client_connect(&client, err) ?: follow_command(&client, &call, &options, err);
}

static int start_detached(struct args *args, struct error *err)
{
	autofree char *path = client_sandbox_path(args->operands[0], "/commands", err);
	autojson json_t *answer = NULL;
	struct client client;

	if (json_object_get(args->named, "open-stdin"))
		json_object_set_new(args->command, "openStdin", json_true());
	if (!path || client_connect(&client, err) < 0 ||
	    !(answer = client_ask(&client, "POST", path, args->command, err)))
		return -1;
	puts(text_field(answer, "id"));
	return 0;
}

static int exec(struct args *args, char *const *argv, bool has_terminal, struct error *err)
{
	autofree char *path = client_sandbox_path(args->operands[0], "/exec", err);

	describe_command(args, argv, has_terminal);
	json_object_set(args->command, "env", args->env);
	if (json_object_get(args->named, "detach"))
		return start_detached(args, err);
	return path ? start_and_follow(path, args->command, err) : -1;
}

int command_run(struct args *args, struct error *err)
{
	describe_command(args, args->operands, json_object_get(args->named, "tty"));
	json_object_set(args->sandbox, "env", args->env);
	json_object_set(args->command, "sandbox", args->sandbox);

	int status = start_and_follow("/v1/run", args->command, err);
	struct client client;

	if (status >= 0 || !json_object_get(args->sandbox, "image") ||
	    client_connect(&client, &(struct error){ 0 }) < 0 ||
	    obtain_missing_image(&client, args, err) < 0)
		return status;
	return start_and_follow("/v1/run", args->command, err);
}

int command_exec(struct args *args, struct error *err)
{
	return exec(args, args->operands + 1, json_object_get(args->named, "tty"), err);
}

int command_shell(struct args *args, struct error *err)
{
	char *argv[] = { "sh", "-c", "command -v bash >/dev/null && exec bash; exec sh", NULL };

	return exec(args, argv, isatty(STDIN_FILENO), err);
}
