/* commands, attach and kill: for commands that have been started already. */
#include <inttypes.h>
#include <signal.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/proto/wire.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/sandbox/follow.h"
#include "tools/cli/io/table.h"

/* Of the command that the operands name, or without one of the list. */
static char *command_path(const struct args *args, const char *rest, struct error *err)
{
	const char *id = args->operands[1];
	autofree char *suffix = xasprintf("/commands%s%s%s", id ? "/" : "", id ?: "", rest);

	if (!id || text_is_name(id, WIRE_ID_MAX, "-_"))
		return client_sandbox_path(args->operands[0], suffix, err);
	error_set(err, 0, "there is no command \"%s\"; 'sbx commands %s' lists them", id,
		  args->operands[0]);
	return NULL;
}

static void print_command(const json_t *command)
{
	const json_t *ending = json_object_get(command, "exit");
	autofree char *exited = xasprintf("exited %lld", number_field(ending, "exitCode"));

	printf("%-16s  %-10s  %.19sZ  %10lld  %10lld  ", text_field(command, "id"),
	       json_is_object(ending) ? exited : text_field(command, "state"),
	       text_field(command, "startedAt"), number_field(command, "stdoutBytes"),
	       number_field(command, "stderrBytes"));
	table_print_arguments(json_object_get(command, "argv"));
	putchar('\n');
}

int command_commands(struct args *args, struct error *err)
{
	autofree char *path = command_path(args, "", err);
	autojson json_t *answer = NULL;
	struct client client;
	json_t *command;
	size_t i;

	if (!path || client_connect(&client, err) < 0 ||
	    !(answer = client_ask(&client, "GET", path, NULL, err)))
		return -1;

	json_t *list = json_object_get(answer, "commands");

	if (args->json) {
		print_json(list ?: answer);
		return 0;
	}
	printf("%-16s  %-10s  %-20s  %10s  %10s  %s\n", "ID", "STATE", "STARTED", "STDOUT",
	       "STDERR", "COMMAND");
	if (!list)
		print_command(answer);
	json_array_foreach(list, i, command)
		print_command(command);
	return 0;
}

int command_attach(struct args *args, struct error *err)
{
	args->operands[1] = args->operands[1] ?: "main";

	struct follow_options options = {
		.only_watches = true,
		.offsets = { number_field(args->named, "stdout-offset"),
			     number_field(args->named, "stderr-offset") },
	};
	autofree char *rest = xasprintf("/output?stdoutOffset=%" PRIu64 "&stderrOffset=%" PRIu64,
					options.offsets[0], options.offsets[1]);
	autofree char *path = command_path(args, "", err), *output = command_path(args, rest, err);
	struct call call = { .method = "GET", .path = output };
	autojson json_t *command = NULL;
	struct client client;

	if (!path || client_connect(&client, err) < 0 ||
	    !(command = client_ask(&client, "GET", path, NULL, err)))
		return -1;
	options.has_terminal = json_is_true(json_object_get(command, "terminal"));
	options.sends_stdin =
		json_is_true(json_object_get(command, "stdinOpen")) && follow_has_stdin();
	return follow_command(&client, &call, &options, err);
}

static int signal_command(struct args *args, struct error *err)
{
	autofree char *path = command_path(args, "/signal", err);
	autojson json_t *body =
		json_pack("{sI}", "signal", number_field(args->named, "signal") ?: SIGTERM);
	struct client client;

	if (!path || client_connect(&client, err) < 0)
		return -1;
	return client_ask(&client, "POST", path, body, err) ? 0 : -1;
}

/* With no command, it is Docker's: a signal is for the main one, and without one everything ends.
 */
int command_kill(struct args *args, struct error *err)
{
	if (!args->operands[1] && !json_object_get(args->named, "signal")) {
		json_object_set_new(args->named, "no-memory", json_true());
		return command_stop(args, err);
	}
	args->operands[1] = args->operands[1] ?: "main";
	return signal_command(args, err);
}
