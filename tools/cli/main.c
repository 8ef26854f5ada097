#include <curl/curl.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/printable.h"
#include "lib/base/text.h"
#include "lib/base/version.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/verbs.h"
#include "tools/cli/options/docker_advice.h"
#include "tools/cli/options/nearest.h"

#define ANY INT_MAX

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

static const struct command {
	const char *name, *operands, *summary;
	command_function *function;
	uint64_t option_groups;
	int operands_min, operands_max;
	const char *verb; /* goes before the operands, for a short form such as "images" */
} commands[] = {
	{ "run", "[IMAGE:TAG] [--] [CMD...]",
	  "Run a command, or the image's own, in a new sandbox, and then delete that", command_run,
	  FOR_SANDBOX | FOR_COMMAND | FOR_TERMINAL | FOR_DETACH | FOR_RUN, 0, ANY },
	{ "new", "", "Create a sandbox and print its id", command_new,
	  FOR_SANDBOX | FOR_LASTING | FOR_MAIN | FOR_JSON, 0, 0 },
	{ "exec", "ID [--] CMD...", "Run a command in a sandbox", command_exec,
	  FOR_COMMAND | FOR_TERMINAL | FOR_DETACH, 2, ANY },
	{ "shell", "ID", "Open a shell in a sandbox: bash if it has one, else sh", command_shell,
	  FOR_COMMAND, 1, 1 },
	{ "commands", "ID [COMMAND_ID]", "List a sandbox's running and recent commands",
	  command_commands, FOR_JSON, 1, 2 },
	{ "attach", "ID [COMMAND_ID]",
	  "Print a command's output so far, by default main's, and follow it to its end",
	  command_attach, FOR_ATTACH, 1, 2 },
	{ "kill", "ID [COMMAND_ID]",
	  "Send a signal to a command; with only ID, end them all and keep the disk", command_kill,
	  FOR_KILL, 1, 2 },
	{ "cp", "SRC DST", "Copy a file or a tree; one side is ID:PATH", command_cp,
	  FOR_COPY | FOR_TREE, 2, 2 },
	{ "sync", "FOLDER ID:PATH", "Send a sandbox what has changed in a folder", command_sync,
	  FOR_COPY | FOR_TREE | FOR_SYNC | FOR_JSON, 2, 2 },
	{ "files", "ls|stat|cat|put|mkdir|rm|watch ID:PATH | mv ID:PATH NEW_PATH",
	  "Work with a sandbox's files; put writes standard input to one", command_files,
	  FOR_FILES | FOR_JSON, 2, 3 },
	{ "top", "ID", "Show a sandbox's processes and its use of CPU, memory, disk and network",
	  command_top, FOR_JSON, 1, 1 },
	{ "fork", "ID", "Copy a sandbox with its processes and memory, and print the copies' ids",
	  command_fork, FOR_FORK | FOR_LASTING | FOR_JSON, 1, 1 },
	{ "pause", "ID...", "Halt sandboxes; they keep their memory", command_pause, FOR_JSON, 1,
	  ANY },
	{ "stop", "ID...", "Save sandboxes to disk, and free their memory", command_stop,
	  FOR_STOP | FOR_JSON, 1, ANY },
	{ "resume", "ID...", "Go on with sandboxes that are paused, stopped or crashed",
	  command_resume, FOR_JSON, 1, ANY },
	{ "extend", "ID TIME", "Add to a sandbox's lifetime, or give it one, and print its end",
	  command_extend, FOR_JSON, 2, 2 },
	{ "snapshot",
	  "save ID NAME | ls [ID] | rm NAME... | rollback [ID] NAME | share|unshare NAME",
	  "Keep a sandbox's disk and memory, to go back to or for 'new --from'", command_snapshot,
	  FOR_SNAPSHOT | FOR_JSON, 1, ANY },
	{ "image",
	  "build NAME CONTEXT | build debian|docker|desktop|code|interpreter|builder |\n"
	  "       pull REF [NAME] | import NAME FILE | commit ID NAME | export NAME FILE |\n"
	  "       ls | inspect NAME | rm NAME...",
	  "Keep the images that sandboxes start from", command_image, FOR_IMAGE | FOR_JSON, 1,
	  ANY },
	{ "volume",
	  "create NAME | clone NAME NEW | ls | inspect NAME | rm NAME... |\n"
	  "       cp SRC DST | sync FOLDER NAME:PATH | files VERB NAME:PATH",
	  "Keep disks that outlive sandboxes; the last three work as for a sandbox", command_volume,
	  FOR_VOLUME | FOR_TREE | FOR_SYNC | FOR_FILES | FOR_JSON, 1, ANY },
	{ "net", "show|set|log ID | services",
	  "Show or change what a sandbox may reach, or list what it has reached", command_net,
	  FOR_NET | FOR_JSON, 1, 2 },
	{ "host", "ID [PORT]",
	  "Give a sandbox's port an HTTPS URL and print that, or list the ports", command_host,
	  FOR_HOST | FOR_JSON, 1, 2 },
	{ "unhost", "ID PORT", "Revoke a hosted port's URL and token", command_unhost, 0, 2, 2 },
	{ "forward", "ID [LOCAL:]PORT",
	  "Lead a local TCP port to a sandbox's, until you interrupt it", command_forward, 0, 2,
	  2 },
	{ "ssh", "ID [--] [CMD...]", "Install your key in a sandbox, and log in with ssh",
	  command_ssh, FOR_SSH, 1, ANY },
	{ "desktop",
	  "ID [ls | revoke LINK... | screenshot FILE | click|move|down|up X Y |\n"
	  "       type TEXT | keys KEY...]",
	  "Print a secret URL that shows a sandbox's desktop, or work that desktop",
	  command_desktop, FOR_LINK | FOR_MOUSE | FOR_JSON, 1, ANY },
	{ "dashboard", "[ls | revoke ID...]",
	  "Print a link that signs a browser in to the dashboard, once", command_dashboard,
	  FOR_LINK | FOR_JSON, 0, ANY },
	{ "mcp", "", "Serve the Model Context Protocol on standard input and output", command_mcp,
	  0, 0, 0 },
	{ "code", "ID [FILE]", "Run code in a sandbox's interpreter, which keeps its variables",
	  command_code, FOR_CODE | FOR_JSON, 1, 2 },
	{ "e2b", "env", "Make a key, and print the variables that point E2B's SDKs here",
	  command_e2b, FOR_E2B | FOR_JSON, 1, 1 },
	{ "execute", "[FILE]",
	  "Run the body of an async function in a microVM with no network, and print its value",
	  command_execute, FOR_EXECUTE | FOR_JSON, 0, 1 },
	{ "inspect",
	  "jwt [TOKEN] | dns NAME [TYPE] | spf|dmarc DOMAIN |\n"
	  "       dkim DOMAIN SELECTOR | headers|tls|redirects URL | cors URL ORIGIN |\n"
	  "       caller | ID",
	  "Check a token or a service (status 3: negative, 4: failed), or describe a sandbox",
	  command_inspect, FOR_INSPECT | FOR_JSON, 1, 3 },
	{ "ls", "", "List sandboxes", command_ls, FOR_LS | FOR_JSON, 0, 0 },
	{ "info", "[ID]",
	  "Describe a sandbox or the daemon, with the protections that are in force", command_info,
	  FOR_JSON, 0, 1 },
	{ "logs", "ID", "Print a sandbox's console log, or its trace", command_logs, FOR_LOGS, 1,
	  1 },
	{ "rm", "[ID...]", "Delete sandboxes, with their disks", command_rm, FOR_RM, 0, ANY },
	{ "prune", "", "Delete stopped and crashed sandboxes", command_prune, FOR_PRUNE | FOR_JSON,
	  0, 0 },
	{ "df", "", "Show what takes the space", command_df, FOR_JSON, 0, 0 },
	{ "kernel", "import NAME FILE | ls | rm NAME...", "Keep guest kernels of your own",
	  command_kernel, FOR_JSON, 1, ANY },
	{ "env",
	  "create|show|upgrade|rm NAME | ls | set NAME K=V... | unset NAME K|PATH... |\n"
	  "       import NAME FILE | file NAME PATH | repo NAME HOST USER |\n"
	  "       ssh-key NAME [KEY_NAME] | default [NAME]",
	  "Keep variables and secrets for sandboxes; file, repo and ssh-key read standard input",
	  command_env, FOR_ENV | FOR_JSON, 1, ANY },
	{ "key", "create|replace|access NAME | ls | revoke NAME...",
	  "Make API keys; revoke also ends what access lists, and replace keeps that", command_key,
	  FOR_KEY | FOR_JSON, 1, ANY },
	{ "webhook", "create URL | ls | log ID | rotate ID | enable ID | rm ID...",
	  "Have events sent to a URL; create and rotate print the secret, once", command_webhook,
	  FOR_WEBHOOK | FOR_JSON, 1, ANY },
	{ "account", "show|close|erase [NAME] | reopen CODE|NAME | ls | create|set|key NAME",
	  "Manage your account, or as an operator any", command_account, FOR_ACCOUNT | FOR_JSON, 1,
	  2 },
	{ "data-retention",
	  "status | enable | disable | snapshots on|off | monitoring on|off |\n"
	  "       delete-stopped TIME|off",
	  "Have data deleted instead of kept; enable is zero data retention", command_retention,
	  FOR_RETENTION | FOR_JSON, 1, 2 },
	{ "audit", "", "Print who has asked for what", command_audit, FOR_RECORDS | FOR_JSON, 0,
	  0 },
	{ "usage", "", "Print the vCPU, memory and disk seconds used", command_usage,
	  FOR_RECORDS | FOR_USAGE | FOR_JSON, 0, 0 },
	{ "node", "ls | drain NAME | undrain NAME | rm NAME",
	  "Look after a cluster's nodes; drain moves sandboxes away, and rm gives up a lost node",
	  command_node, FOR_NODE | FOR_JSON, 1, 2 },
	{ "metrics", "", "Print the node's metrics, as Prometheus reads them", command_metrics, 0,
	  0, 0 },
	{ "up", "", "Start the local daemon and print its URL; other commands start it as needed",
	  command_up, FOR_UP | FOR_JSON, 0, 0 },
	{ "down", "", "Stop the local daemon; its sandboxes go on at the next start", command_down,
	  FOR_DOWN, 0, 0 },
	{ "doctor", "", "Check this machine", command_doctor, FOR_DOCTOR | FOR_JSON, 0, 0 },
	{ "login", "URL", "Keep another daemon and a key, which it asks for, and use that daemon",
	  command_login, FOR_LOGIN, 1, 2 },
	{ "logout", "[NAME|URL]", "Forget a daemon and its key", command_logout, 0, 0, 1 },
	{ "remote", "ls | use NAME|local", "List the daemons of 'sbx login', or choose one",
	  command_remote, FOR_JSON, 1, 2 },
	{ "ps", "", "List the sandboxes that have not stopped, or with -a all", command_ps,
	  FOR_LS | FOR_JSON, 0, 0 },
	{ "start", "ID...", "The same as 'sbx resume'", command_resume, FOR_JSON, 1, ANY },
	{ "unpause", "ID...", "The same as 'sbx resume'", command_resume, FOR_JSON, 1, ANY },
	{ "images", "", "The same as 'sbx image ls'", command_image, FOR_IMAGES | FOR_JSON, 0, 0,
	  "ls" },
	{ "pull", "REF [NAME]", "The same as 'sbx image pull'", command_image, FOR_PULL | FOR_JSON,
	  1, 2, "pull" },
	{ "build", "-t NAME CONTEXT", "The same as 'sbx image build'", command_image,
	  FOR_BUILD | FOR_JSON, 1, 2, "build" },
	{ "commit", "ID NAME", "The same as 'sbx image commit'", command_image,
	  FOR_COMMIT | FOR_JSON, 2, 2, "commit" },
	{ "rmi", "NAME...", "The same as 'sbx image rm'", command_image, FOR_RMI | FOR_JSON, 1, ANY,
	  "rm" },
};

static void print_commands(FILE *to)
{
	fprintf(to, "Usage: sbx COMMAND [OPTIONS]\n\n"
		    "Runs code that you do not trust, each sandbox in a microVM of its own.\n\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(to, "  %-14s %s\n", commands[i].name, commands[i].summary);
	fprintf(to, "\n'sbx help COMMAND' lists the options. A name, or any unique prefix, serves "
		    "as an ID.\n"
		    "SANDBOXER_HOME is the state folder; SANDBOXER_URL and SANDBOXER_TOKEN name\n"
		    "another daemon and a key.\n");
}

static bool runs_in_sandbox(const struct command *command)
{
	return command->option_groups & (FOR_COMMAND | FOR_ATTACH);
}

static void print_help(const struct command *command)
{
	printf("Usage: sbx %s [OPTIONS] %s\n\n%s.\n\n", command->name, command->operands,
	       command->summary);
	args_print_options(command->option_groups);
	if (runs_in_sandbox(command))
		printf("\nInput and output pass through as bytes. The exit status is the "
		       "command's:\n"
		       "128+N after signal N, 124 timed out, 125 our own failure, 126 and 127 as\n"
		       "in a shell.\n");
}

static int parse(const struct command *command, int argc, char **argv, struct args *args,
		 struct error *err)
{
	bool ends_in_argv = strstr(command->operands, "CMD...");
	int own_operands = ends_in_argv ? MIN(command->operands_min, 1) : ANY;

	if (args_parse(args, argc, argv, command->option_groups, own_operands, err) < 0)
		return -1;
	if (!args->help && args->operand_count < command->operands_min)
		return error_set(err, 0, "expected: sbx %s [OPTIONS] %s", command->name,
				 command->operands);
	if (!args->help && args->operand_count > command->operands_max)
		return error_set(err, 0, "unexpected argument \"%s\"",
				 args->operands[command->operands_max]);
	if (command->verb)
		args_prepend(args, command->verb);
	return 0;
}

static int run(const struct command *command, int argc, char **argv)
{
	struct error err;
	struct args args;

	if (parse(command, argc, argv, &args, &err) < 0) {
		log_line("%s; see 'sbx %s --help'", err.text, command->name);
		return runs_in_sandbox(command) ? EXIT_OWN_FAILURE : EXIT_USAGE;
	}
	if (args.help) {
		print_help(command);
		return 0;
	}
	curl_global_init(CURL_GLOBAL_DEFAULT);

	int status = command->function(&args, &err);

	if (status >= 0 && fflush(stdout) != 0 && errno != EPIPE)
		status = error_set(&err, errno, "write the result");
	if (status >= 0)
		return status;
	/* It may quote a guest, an image or a server. */
	autofree char *message = printable_lines(err.text, strlen(err.text));

	log_line("%s", message);
	return runs_in_sandbox(command) ? EXIT_OWN_FAILURE : 1;
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (text_equal(name, commands[i].name))
			return &commands[i];
	return NULL;
}

/* The command that two words stand for, as Docker's "container ls" does, or NULL. */
static const char *name_of_pair(const char *first, const char *second)
{
	const char *verb = verbs_usual_spelling(second);

	if (text_equal(first, "container"))
		return text_equal(verb, "ls") ? "ps" : verb;
	if (text_equal(first, "system"))
		return second;
	/* For "image" itself, -f names a Dockerfile. */
	return text_equal(first, "image") && text_equal(verb, "rm") ? "rmi" : NULL;
}

static int refuse_unknown(const char *name)
{
	const char *advice = docker_advice_on_command(name);
	struct nearest nearest = { .typed = name };

	for (size_t i = 0; i < ARRAY_SIZE(commands) && !advice; i++)
		nearest_consider(&nearest, commands[i].name);

	autofree char *question = nearest_question(&nearest, "");

	log_line("unknown command \"%s\"%s; %s", name, question, advice ?: "see 'sbx --help'");
	return EXIT_USAGE;
}

static bool asks_for_help(const char *word)
{
	return text_equal(word, "--help") || text_equal(word, "-h") || text_equal(word, "help");
}

static int help(const char *name)
{
	const struct command *command = name ? find_command(name) : NULL;

	if (command)
		print_help(command);
	else if (!name || asks_for_help(name))
		print_commands(stdout);
	else
		return refuse_unknown(name);
	return 0;
}

int main(int argc, char **argv)
{
	fill_standard_descriptors();
	log_init("sbx", false);
	signal(SIGPIPE, SIG_IGN);
	if (argc < 2) {
		print_commands(stderr);
		return EXIT_USAGE;
	}

	const char *paired = argc > 2 ? name_of_pair(argv[1], argv[2]) : NULL;
	const char *name = paired ?: argv[1];
	const struct command *command = find_command(name);
	int words = paired ? 2 : 1;

	if (command) {
		int status = run(command, argc - words, argv + words);

		/* Not exit: a thread may still be sending input, with the libraries in use. */
		fflush(stdout);
		_exit(status);
	}
	if (text_equal(name, "--version") || text_equal(name, "-v") ||
	    text_equal(name, "version")) {
		puts("sbx " SANDBOXER_VERSION);
		return 0;
	}
	return asks_for_help(name) ? help(argv[words + 1]) : refuse_unknown(name);
}
