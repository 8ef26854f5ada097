#include "tools/cli/options/docker_advice.h"

#include <fnmatch.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/macros.h"
#include "tools/cli/options/args.h"

/* The words of both tables are patterns, with '|' between the choices. */
static const struct {
	const char *words, *advice;
} commands[] = {
	{ "create", "'sbx new' makes a sandbox, and starts it too" },
	{ "list", "'sbx ls' lists the sandboxes" },
	{ "remove|delete", "'sbx rm' deletes sandboxes" },
	{ "restart", "'sbx stop --no-memory ID' and then 'sbx start ID' boot a sandbox anew" },
	{ "wait", "'sbx attach ID main' ends with the main command, and has its exit status" },
	{ "stats", "'sbx top ID' shows what a sandbox uses" },
	{ "port", "'sbx host ID' lists a sandbox's hosted ports" },
	{ "events", "'sbx audit' lists what has happened, and 'sbx webhook' sends events" },
	{ "save|image save", "'sbx image export NAME FILE' writes an image to an archive" },
	{ "export", "use 'sbx commit ID NAME' and then 'sbx image export NAME FILE'" },
	{ "load|import|image load", "'sbx image import NAME FILE' reads an archive" },
	{ "push|image push", "write the image with 'sbx image export NAME FILE', and push that" },
	{ "tag|image tag",
	  "an image has one name, which 'sbx pull REF NAME' and 'sbx build -t NAME' set" },
	{ "image prune|volume prune",
	  "'sbx df' shows what takes the space, and 'rm' deletes it by name" },
	{ "network", "sandboxes share no network; 'sbx net' sets what one may reach" },
	{ "compose", "run Compose inside a sandbox from 'sbx new --image docker'" },
	{ "context", "'sbx login URL' adds a daemon, and 'sbx remote' chooses among them" },
	{ "container|system", "leave that word out, as in 'sbx ps' or 'sbx df'" },
	{ "buildx", "use 'sbx build -t NAME FOLDER'" },
};

static const struct {
	uint64_t groups;
	const char *words, *advice;
} flags[] = {
	{ FOR_SANDBOX, "-p|-P|--publish|--publish-all|--expose",
	  "once the sandbox runs, 'sbx forward ID 8080:80' leads a local port to it, and 'sbx host "
	  "ID 80' gives it a URL" },
	{ FOR_SANDBOX, "--mount|--tmpfs|--volumes-from",
	  "-v NAME:/PATH mounts a volume, and 'sbx cp' or 'sbx sync' brings files from here" },
	{ FOR_SANDBOX, "--entrypoint", "a command that you name replaces the entrypoint too" },
	{ FOR_SANDBOX | FOR_COMMAND, "--privileged|--cap-add|--security-opt",
	  "leave it out, since root in a sandbox has every right over its own kernel" },
	{ FOR_SANDBOX, "--hostname", "--name is the host name too" },
	{ FOR_SANDBOX, "--restart",
	  "--main starts the image's command at each boot, and --init its service manager" },
	{ FOR_SANDBOX, "--gpus|--device", "a sandbox gets no device of this machine" },
	{ FOR_SANDBOX, "--link|--add-host|--dns",
	  "sandboxes cannot reach each other or the host; 'sbx net services' lists what is "
	  "offered" },
	{ FOR_SANDBOX, "--pull", "a missing image is pulled, and 'sbx pull' renews one" },
	{ FOR_SANDBOX | FOR_IMAGE | FOR_PULL | FOR_BUILD, "--platform",
	  "images are always for the daemon's own CPU" },
	{ FOR_MAIN, "-d|--detach", "leave it out, since 'sbx new' never waits for a command" },
	{ FOR_MAIN | FOR_COMMAND, "-i|-t|--interactive|--tty",
	  "leave it out, since 'sbx shell ID' always has a terminal" },
	{ FOR_MAIN, "--rm", "--ttl TIME with --on-expiry delete removes it" },
	{ FOR_LS, "-f|--filter", "--label K=V chooses by label, and --json has every field" },
	{ FOR_JSON, "--format", "--json prints every field, for a tool such as jq" },
	{ FOR_LOGS, "-n|--tail|--since", "pipe the log through tail" },
	{ FOR_STOP, "-t|--time|--timeout",
	  "leave it out, since a stop saves the processes and does not end them" },
	{ FOR_RM, "-v|--volumes", "volumes outlive sandboxes, and 'sbx volume rm' deletes them" },
	{ FOR_LOGIN, "-u|--username|-p|--password|--key|--token",
	  "the key is asked for, or read from standard input; for a registry, use 'docker login' "
	  "or "
	  "'sbx pull --username'" },
};

static bool is_among(const char *word, const char *choices)
{
	autofree char *pattern = xasprintf("@(%s)", choices);

	return fnmatch(pattern, word, FNM_EXTMATCH) == 0;
}

const char *docker_advice_on_command(const char *command)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (is_among(command, commands[i].words))
			return commands[i].advice;
	return NULL;
}

const char *docker_advice_on_option(const char *flag, uint64_t groups)
{
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (flags[i].groups & groups && is_among(flag, flags[i].words))
			return flags[i].advice;
	return NULL;
}
