#include "tools/cli/args.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/fields.h"
#include "lib/text.h"
#include "lib/walls.h"
#include "tools/cli/units.h"

enum option_id {
	NAME,
	IMAGE,
	CPUS,
	MEMORY,
	COLD,
	KERNEL,
	BOOT_ARGS,
	PIN,
	TRACE,
	ENV,
	USER,
	WORKDIR,
	TIMEOUT,
	TTY,
	DETACH,
	OPEN_STDIN,
	STDOUT_OFFSET,
	STDERR_OFFSET,
	SIGNAL,
	MODE,
	RECURSIVE,
	OVERWRITE,
	FOLLOW,
	OFFSET,
	LENGTH,
	EMULATE,
	OFFLINE,
	PORT,
	WAIVE,
	SELF_TEST,
	JSON,
	HELP,
	OPTION_COUNT,
};

static const struct option_spec {
	unsigned groups;
	char letter;
	const char *name, *value, *help;
} options[OPTION_COUNT] = {
	[NAME] = { FOR_SANDBOX, 0, "name", "NAME", "serves as its id, and is its host name" },
	[IMAGE] = { FOR_SANDBOX, 0, "image", "IMAGE", "default: base, which is busybox" },
	[CPUS] = { FOR_SANDBOX, 0, "cpus", "N", "1 to 32; default: 1" },
	[MEMORY] = { FOR_SANDBOX, 0, "memory", "SIZE", "in MiB, or like 2G; default: 512" },
	[COLD] = { FOR_SANDBOX, 0, "cold", NULL, "boot a kernel of its own instead of restoring" },
	[KERNEL] = { FOR_SANDBOX, 0, "kernel", "NAME", "boot one from 'sbx kernel import'" },
	[BOOT_ARGS] = { FOR_SANDBOX, 0, "boot-args", "TEXT",
			"boot with these kernel arguments too" },
	[PIN] = { FOR_SANDBOX, 0, "pin", "CPU,...", "pin each vCPU in turn to these host CPUs" },
	[TRACE] = { FOR_SANDBOX | FOR_LOGS, 0, "trace", NULL,
		    "the log of VM exits and virtio requests" },
	[ENV] = { FOR_SANDBOX | FOR_COMMAND, 'e', "env", "K=V",
		  "set a variable; K alone passes yours" },
	[USER] = { FOR_COMMAND | FOR_COPY | FOR_FILES, 'u', "user", "USER[:GROUP]",
		   "names or numbers; default: root" },
	[WORKDIR] = { FOR_COMMAND, 'w', "workdir", "DIR", "default: the user's home" },
	[TIMEOUT] = { FOR_COMMAND, 0, "timeout", "TIME",
		      "in seconds, or like 5m; kills the whole tree" },
	[TTY] = { FOR_TERMINAL, 't', "tty", NULL, "give it a terminal; Enter ~ . disconnects" },
	[DETACH] = { FOR_DETACH, 'd', "detach", NULL, "print its id and leave it running" },
	[OPEN_STDIN] = { FOR_DETACH, 0, "open-stdin", NULL,
			 "with --detach: take input from 'sbx attach'" },
	[STDOUT_OFFSET] = { FOR_ATTACH, 0, "stdout-offset", "BYTES", "skip this much output" },
	[STDERR_OFFSET] = { FOR_ATTACH, 0, "stderr-offset", "BYTES",
			    "skip this much error output" },
	[SIGNAL] = { FOR_KILL, 's', "signal", "SIGNAL",
		     "default: TERM; KILL reaches the whole tree" },
	[MODE] = { FOR_FILES, 0, "mode", "OCTAL", "put, mkdir: permissions, such as 755" },
	[RECURSIVE] = { FOR_FILES, 'r', "recursive", NULL, "rm: also what is in a directory" },
	[OVERWRITE] = { FOR_FILES, 0, "overwrite", NULL, "mv: replace what has the new name" },
	[FOLLOW] = { FOR_FILES, 0, "follow", NULL, "stat: describe a link's target" },
	[OFFSET] = { FOR_FILES, 0, "offset", "BYTES", "cat: start here" },
	[LENGTH] = { FOR_FILES, 0, "length", "BYTES", "cat: print at most this much" },
	[EMULATE] = { FOR_UP, 0, "emulate", NULL,
		      "use the emulated host, as without virtualization" },
	[OFFLINE] = { FOR_UP, 0, "offline", NULL, "give sandboxes no way to other machines" },
	[PORT] = { FOR_UP, 0, "port", "PORT", "the API's port on 127.0.0.1; default: a free one" },
	[WAIVE] = { FOR_UP, 0, "waive", "WALL,...",
		    "run sandboxes without these walls of the jail" },
	[SELF_TEST] = { FOR_DOCTOR, 0, "self-test", NULL, "also boot, restore and run a command" },
	[JSON] = { FOR_JSON, 0, "json", NULL, "print the result as JSON" },
	[HELP] = { ~0u, 'h', "help", NULL, "show this help" },
};

static bool is_taken(const struct option_spec *option, unsigned groups)
{
	return option->groups & groups || option == &options[HELP];
}

void args_print_options(unsigned groups)
{
	for (const struct option_spec *option = options; option < options + OPTION_COUNT;
	     option++) {
		if (!is_taken(option, groups))
			continue;

		autofree char *flag = xasprintf("%c%c%c --%s %s", option->letter ? '-' : ' ',
						option->letter ?: ' ', option->letter ? ',' : ' ',
						option->name, option->value ?: "");

		printf("  %-25s %s\n", flag, option->help);
	}
}

static int set_text(json_t *object, const char *field, const char *value, struct error *err)
{
	if (json_object_set_new(object, field, json_string(value)) < 0)
		return error_set(err, 0, "it is not valid UTF-8");
	return 0;
}

static int set_variable(json_t *env, const char *pair, struct error *err)
{
	autofree char *name = xstrndup(pair, strcspn(pair, "="));
	const char *value = strchr(pair, '=') ? pair + strlen(name) + 1 : getenv(name);

	if (!*name)
		return error_set(err, 0, "write NAME=VALUE");
	if (!value)
		return error_set(err, 0, "%s is not set here; write %s=VALUE", name, name);
	return set_text(env, name, value, err);
}

static int set_pinned_cpus(json_t *sandbox, const char *list, struct error *err)
{
	autofree char *copy = xstrdup(list);
	json_t *cpus = json_array();
	uint64_t first, last;

	json_object_set_new(sandbox, "pinCpus", cpus);
	for (char *rest = copy, *range; (range = strsep(&rest, ","));) {
		const char *start = strsep(&range, "-");

		if (!text_to_number(start, 1023, &first) ||
		    !text_to_number(range ?: start, 1023, &last) || last < first)
			return error_set(err, 0, "give host CPUs such as 2,3 or 4-7");
		while (first <= last)
			json_array_append_new(cpus, json_integer(first++));
	}
	return 0;
}

static int set_signal(json_t *named, const char *value, struct error *err)
{
	const char *name = strncasecmp(value, "SIG", 3) == 0 ? value + 3 : value;
	uint64_t number = 0;

	text_to_number(value, NSIG - 1, &number);
	for (int signal = 1; signal < NSIG; signal++)
		if (sigabbrev_np(signal) && strcasecmp(sigabbrev_np(signal), name) == 0)
			number = signal;
	if (!number)
		return error_set(err, 0, "give a name such as INT or KILL, or a number up to 64");
	return json_object_set_new(named, "signal", json_integer(number));
}

static int apply(struct args *args, enum option_id id, const char *value, struct error *err)
{
	uint64_t number;

	switch (id) {
	case NAME:
	case IMAGE:
	case KERNEL:
		return set_text(args->sandbox, options[id].name, value, err);
	case CPUS:
		if (!text_to_number(value, 32, &number) || !number)
			return error_set(err, 0, "give a number from 1 to 32");
		return json_object_set_new(args->sandbox, "cpus", json_integer(number));
	case MEMORY:
		if (!units_parse_mib(value, &number))
			return error_set(err, 0, "give a size such as 512, 768M or 2G");
		return json_object_set_new(args->sandbox, "memoryMib", json_integer(number));
	case COLD:
	case TRACE:
		return json_object_set_new(args->sandbox, options[id].name, json_true());
	case BOOT_ARGS:
		return set_text(args->sandbox, "bootArgs", value, err);
	case PIN:
		return set_pinned_cpus(args->sandbox, value, err);
	case WAIVE:
		return walls_parse(value, &args->waived_walls, err);
	case ENV:
		return set_variable(args->env, value, err);
	case USER:
		return set_text(args->command, "user", value, err);
	case WORKDIR:
		return set_text(args->command, "cwd", value, err);
	case TIMEOUT:
		if (!units_parse_ms(value, &number) || !number)
			return error_set(err, 0, "give a time such as 30, 90s, 5m or 1h30m");
		return json_object_set_new(args->command, "timeoutMs", json_integer(number));
	case TTY:
	case DETACH:
	case OPEN_STDIN:
	case RECURSIVE:
	case OVERWRITE:
	case FOLLOW:
		return json_object_set_new(args->named, options[id].name, json_true());
	case STDOUT_OFFSET:
	case STDERR_OFFSET:
	case OFFSET:
	case LENGTH:
		if (!text_to_number(value, INT64_MAX, &number))
			return error_set(err, 0, "give a number of bytes");
		return json_object_set_new(args->named, options[id].name, json_integer(number));
	case MODE:
		return set_text(args->named, "mode", value, err);
	case SIGNAL:
		return set_signal(args->named, value, err);
	case PORT:
		if (!text_to_number(value, UINT16_MAX, &args->port))
			return error_set(err, 0, "give a number up to 65535");
		return 0;
	default:
		args->emulate |= id == EMULATE;
		args->offline |= id == OFFLINE;
		args->self_test |= id == SELF_TEST;
		args->json |= id == JSON;
		args->help |= id == HELP;
		return 0;
	}
}

/* *attached is the value in "--name=VALUE" or "-eVALUE", or NULL. */
static const struct option_spec *find(const char *word, unsigned groups, const char **attached)
{
	for (const struct option_spec *option = options; option < options + OPTION_COUNT;
	     option++) {
		const char *rest = word[1] == '-' ? text_after(word + 2, option->name) : NULL;

		if (!is_taken(option, groups))
			continue;
		if (word[1] == option->letter) {
			*attached = word[2] ? word + 2 : NULL;
			return option;
		}
		if (rest && (!*rest || *rest == '=')) {
			*attached = *rest ? rest + 1 : NULL;
			return option;
		}
	}
	return NULL;
}

int args_parse(struct args *args, char **argv, unsigned groups, int own_operands, struct error *err)
{
	bool options_ended = false;

	*args = (struct args){ json_object(), json_object(), json_object(), json_object(),
			       .operands = argv };
	for (char *word; (word = *argv++);) {
		if (options_ended || word[0] != '-' || !word[1]) {
			args->operands[args->operand_count++] = word;
			options_ended |= args->operand_count > own_operands;
			continue;
		}
		if (text_equal(word, "--")) {
			options_ended = true;
			continue;
		}

		const char *value;
		const struct option_spec *option = find(word, groups, &value);

		if (!option)
			return error_set(err, 0, "unknown option %s", word);
		if (!option->value && value)
			return error_set(err, 0, "--%s takes no value", option->name);
		if (option->value && !value && !(value = *argv++))
			return error_set(err, 0, "--%s needs a value", option->name);
		if (apply(args, option - options, value ?: "", err) < 0)
			return error_prefix(err, "--%s %s", option->name, value ?: "");
	}
	args->operands[args->operand_count] = NULL;
	return 0;
}
