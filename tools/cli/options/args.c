#include "tools/cli/options/args.h"

#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/fields.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/proto/walls.h"
#include "tools/cli/io/dotenv.h"
#include "tools/cli/local/node_settings.h"
#include "tools/cli/options/docker_advice.h"
#include "tools/cli/options/nearest.h"
#include "tools/cli/options/option_table.h"

/* What getopt_long gives for an operand, and for the long name of the first option. */
#define OPERAND 1
#define FIRST_LONG_CODE 256
#define ENV_FILE_MAX MIB
#define READY_SANDBOXES_MAX 256

static int set_text(json_t *object, const char *field, const char *value, struct error *err)
{
	if (json_object_set_new(object, field, json_string(value)) < 0)
		return error_set(err, 0, "it is not valid UTF-8");
	return 0;
}

int args_set_variable(json_t *env, const char *pair, struct error *err)
{
	autofree char *name = xstrndup(pair, strcspn(pair, "="));
	const char *value = strchr(pair, '=') ? pair + strlen(name) + 1 : getenv(name);

	if (!*name)
		return error_set(err, 0, "write NAME=VALUE");
	if (!value)
		return error_set(err, 0, "%s is not set here; write %s=VALUE", name, name);
	return set_text(env, name, value, err);
}

static int add_env_file(json_t *env, const char *path, struct error *err)
{
	autobuffer struct buffer bytes = { 0 };

	if (read_file_at(AT_FDCWD, path, &bytes, ENV_FILE_MAX) < 0)
		return error_set(err, errno, "read it, up to 1 MiB");
	return json_object_update_new(env,
				      dotenv_parse_passing(buffer_text(&bytes), bytes.len, err));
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

static int set_label(json_t *sandbox, const char *pair, struct error *err)
{
	autofree char *name = xstrndup(pair, strcspn(pair, "="));

	if (!json_object_get(sandbox, "labels"))
		json_object_set_new(sandbox, "labels", json_object());
	return set_text(json_object_get(sandbox, "labels"), name,
			strchr(pair, '=') ? strchr(pair, '=') + 1 : "", err);
}

static int set_count(json_t *object, const char *field, const char *value, struct error *err)
{
	uint64_t number;

	if (!text_to_number(value, INT64_MAX, &number))
		return error_set(err, 0, "give a whole number");
	return json_object_set_new(object, field, json_integer(number));
}

/* unit is what the field counts a MiB as. */
static int set_size(json_t *object, const char *field, uint64_t unit, const char *value,
		    struct error *err)
{
	uint64_t mib;

	if (!units_parse_mib(value, &mib) || mib > UINT32_MAX)
		return error_set(err, 0, "give a size such as 512, 768M or 2G");
	return json_object_set_new(object, field, json_integer(mib * unit));
}

static int set_time(json_t *object, const char *field, uint64_t min_ms, const char *value,
		    struct error *err)
{
	uint64_t ms;

	if (!units_parse_ms(value, &ms) || ms < min_ms)
		return error_set(err, 0, "give a time such as 30, 90s, 5m or 1h30m");
	return json_object_set_new(object, field, json_integer(ms));
}

/* Beside the internet, a list names services. */
static int set_network(json_t *sandbox, const char *mode, struct error *err)
{
	const char *before = json_string_value(json_object_get(sandbox, "network")) ?: mode;

	if (!text_equal(before, mode) && (text_equal(before, "none") || text_equal(mode, "none")))
		return error_set(err, 0, "--no-network goes with neither --internet nor --allow");
	return set_text(sandbox, "network", text_equal(before, "internet") ? before : mode, err);
}

static int set_docker_network(json_t *sandbox, const char *name, struct error *err)
{
	if (text_equal(name, "none"))
		return set_network(sandbox, "none", err);
	if (text_equal(name, "bridge") || text_equal(name, "default"))
		return set_network(sandbox, "internet", err);
	return error_set(err, 0,
			 "give none or bridge, since a sandbox shares no network with the host or "
			 "with another; 'sbx forward' reaches its ports");
}

static int add_one(json_t *object, const char *field, const char *value, struct error *err)
{
	if (!json_object_get(object, field))
		json_object_set_new(object, field, json_array());
	if (json_array_append_new(json_object_get(object, field), json_string(value)) < 0)
		return error_set(err, 0, "it is not valid UTF-8");
	return 0;
}

static int add_each(json_t *object, const char *field, const char *list, struct error *err)
{
	autofree char *copy = xstrdup(list);

	for (char *rest = copy, *entry; (entry = strsep(&rest, ","));)
		if (add_one(object, field, entry, err) < 0)
			return -1;
	return 0;
}

static int add_volume(json_t *sandbox, const char *value, struct error *err)
{
	autofree char *copy = xstrdup(value);
	char *rest = copy;
	const char *name = strsep(&rest, ":"), *path = strsep(&rest, ":");

	if (*name && strchr("/.~", *name))
		return error_set(
			err, 0,
			"a sandbox mounts no folder of this machine; copy it into a volume with "
			"'sbx volume cp', or into the sandbox with 'sbx cp' or 'sbx sync'");
	if (!*name || !path || *path != '/' ||
	    (rest && !text_equal(rest, "ro") && !text_equal(rest, "rw")))
		return error_set(err, 0, "write NAME:/PATH, or NAME:/PATH:ro");
	if (!json_object_get(sandbox, "volumes"))
		json_object_set_new(sandbox, "volumes", json_array());
	if (json_array_append_new(json_object_get(sandbox, "volumes"),
				  json_pack("{ss ss sb}", "name", name, "path", path, "readOnly",
					    rest && text_equal(rest, "ro"))) < 0)
		return error_set(err, 0, "it is not valid UTF-8");
	return 0;
}

static json_t *quotas_in(json_t *body)
{
	if (!json_object_get(body, "quotas"))
		json_object_set_new(body, "quotas", json_object());
	return json_object_get(body, "quotas");
}

static int add_to_list(json_t *object, const char *field, const char *list, struct error *err)
{
	const char *before = json_string_value(json_object_get(object, field));
	autofree char *all = xasprintf("%s%s%s", before ?: "", before ? "," : "", list);

	return set_text(object, field, all, err);
}

/* Links stay as they are, since a renewal may point them elsewhere. */
static int set_path(json_t *object, const char *field, const char *path, struct error *err)
{
	autofree char *here = get_current_dir_name();
	autofree char *absolute =
		*path == '/' ? xstrdup(path) : xasprintf("%s/%s", here ?: "", path);

	return set_text(object, field, absolute, err);
}

/* sbxd checks the values, but a mistake in these two has the exit status of bad usage. */
static int check_setting(const struct setting_row *setting, const char *value, struct error *err)
{
	uint64_t number;

	if (setting == &setting_rows[SETTING_ID_pool] &&
	    !text_to_number(value, READY_SANDBOXES_MAX, &number))
		return error_set(err, 0, "give a number from 0 to %d", READY_SANDBOXES_MAX);
	return setting == &setting_rows[SETTING_ID_waive]
		       ? walls_parse(value, &(unsigned){ 0 }, err)
		       : 0;
}

static int apply_setting(json_t *settings, const struct setting_row *setting, const char *value,
			 struct error *err)
{
	if (check_setting(setting, value, err) < 0)
		return -1;
	switch (setting->kind) {
	case SETTING_SWITCH:
		return json_object_set_new(settings, setting->name, json_true());
	case SETTING_LIST:
		return add_to_list(settings, setting->name, value, err);
	case SETTING_PATH:
		return set_path(settings, setting->name, value, err);
	default:
		return set_text(settings, setting->name, value, err);
	}
}

static int apply_to_body(json_t *body, enum option_id id, const char *value, struct error *err)
{
	switch (id) {
	case THIRD_PARTY:
		return json_object_set_new(body, "thirdParty", json_true());
	case OWN_ONLY:
		return json_object_set_new(body, "ownOnly", json_true());
	case OPERATOR:
		return json_object_set_new(body, "operator", json_true());
	case SCOPE:
		return add_each(body, "scopes", value, err);
	case KEY_SANDBOX:
		return add_each(body, "sandboxes", value, err);
	case KEY_ENVIRONMENT:
		return add_each(body, "environments", value, err);
	case EVENT:
		return add_each(body, "events", value, err);
	case HEADER:
		return (strchr(value, ':') ? add_one : add_each)(body, "headers", value, err);
	case LEAVE_OUT:
		return add_one(body, "leaveOut", value, err);
	case KEEP:
		return add_one(body, "keep", value, err);
	case CREDENTIALS:
		return json_object_set_new(body, "credentials", json_true());
	case START:
	case READY:
	case TARGET:
		return set_text(body, options[id].name, value, err);
	case SIZE:
		return set_size(body, "sizeMib", 1, value, err);
	case STOPPED_FOR:
		return set_time(body, "stoppedForMs", 0, value, err);
	case BUILD_CACHE:
		return json_object_set_new(body, "buildCache", json_true());
	case NO_CACHE:
		return json_object_set_new(body, "noCache", json_true());
	case BUILD_TIMEOUT:
	case CODE_TIMEOUT:
	case TIME_LIMIT:
		return set_time(body, "timeoutMs", 1, value, err);
	case BUTTON:
	case CODE:
	case CODE_LANGUAGE:
	case CODE_CONTEXT:
	case LANGUAGE:
	case ALGORITHM:
	case METHOD:
		return set_text(body, options[id].name, value, err);
	case CLICKS:
		return set_count(body, "count", value, err);
	case EXPIRES:
	case LINK_EXPIRES:
		return set_time(body, "expiresInMs", 0, value, err);
	case OVERLAP:
	case KEY_OVERLAP:
		return set_time(body, "overlapMs", 0, value, err);
	case MAX_SANDBOXES:
		return set_count(quotas_in(body), "sandboxes", value, err);
	case MAX_CPUS:
		return set_count(quotas_in(body), "cpus", value, err);
	case MAX_MEMORY:
		return set_size(quotas_in(body), "memoryMib", 1, value, err);
	case MAX_DISK:
		return set_size(quotas_in(body), "diskMib", 1, value, err);
	case MAX_BANDWIDTH:
		return set_count(quotas_in(body), "bandwidthMbit", value, err);
	case MAX_DISK_BANDWIDTH:
		return set_size(quotas_in(body), "diskBytesPerSecond", MIB, value, err);
	case MAX_DISK_IOPS:
		return set_count(quotas_in(body), "diskOpsPerSecond", value, err);
	case MAX_REQUESTS:
		return set_count(quotas_in(body), "requestsPerMinute", value, err);
	default:
		return 0;
	}
}

static int apply(struct args *args, enum option_id id, const char *value, struct error *err)
{
	uint64_t number;

	if (options[id].setting)
		return apply_setting(args->settings, options[id].setting, value, err);
	switch (id) {
	case NAME:
	case IMAGE:
	case KERNEL:
	case ENVIRONMENT:
	case FROM:
		return set_text(args->sandbox, options[id].name, value, err);
	case VOLUME:
		return add_volume(args->sandbox, value, err);
	case ON_EXPIRY:
		if (!text_equal(value, "stop") && !text_equal(value, "halt") &&
		    !text_equal(value, "delete"))
			return error_set(err, 0, "give stop, halt or delete");
		return set_text(args->sandbox, "onExpiry", value, err);
	case IDLE:
		return set_time(args->sandbox, "idleMs", 0, value, err);
	case EXCLUDE:
	case BUILD_SECRET:
		return add_one(args->named, options[id].name, value, err);
	case BUILD_CPUS:
	case CPUS:
		if (!text_to_number(value, 32, &number) || !number)
			return error_set(err, 0, "give a number from 1 to 32");
		return json_object_set_new(args->sandbox, "cpus", json_integer(number));
	case BUILD_MEMORY:
	case MEMORY:
		return set_size(args->sandbox, "memoryMib", 1, value, err);
	case BUILD_DISK:
	case DISK:
		return set_size(args->sandbox, "diskMib", 1, value, err);
	case DISK_BANDWIDTH:
		return set_size(args->sandbox, "diskBytesPerSecond", MIB, value, err);
	case DISK_IOPS:
		return set_count(args->sandbox, "diskOpsPerSecond", value, err);
	case INTERNET:
	case NO_NETWORK:
		return set_network(args->sandbox, id == INTERNET ? "internet" : "none", err);
	case NETWORK:
		return set_docker_network(args->sandbox, value, err);
	case ALLOW:
		return add_each(args->sandbox, "allow", value, err)
			       ?: set_network(args->sandbox, "allowList", err);
	case DENY:
		if (!*value)
			return json_object_set_new(args->sandbox, "deny", json_array());
		return add_each(args->sandbox, "deny", value, err);
	case ONLY_TO:
	case SECRET_HEADER:
		return add_each(args->named, options[id].name, value, err);
	case BANDWIDTH:
		return set_count(args->sandbox, "bandwidthMbit", value, err);
	case ONLINE:
		return json_object_set_new(args->settings, options[id].name, json_true());
	case UNBLOCK:
	case FORGET:
		return add_to_list(args->settings, options[id].name, value, err);
	case CONFIG:
		return set_path(args->settings, options[id].name, value, err);
	case REMOTE_CA:
	case IDENTITY:
	case SAVE:
		return set_path(args->named, options[id].name, value, err);
	case TTL:
		return set_time(args->sandbox, "ttlMs", 0, value, err);
	case SNAPSHOT_EVERY:
		return set_time(args->sandbox, "autoSnapshotMs", 0, value, err);
	case SNAPSHOTS_KEPT:
		return set_count(args->sandbox, "autoSnapshotsKept", value, err);
	case COUNT:
		return set_count(args->sandbox, "count", value, err);
	case LABEL:
		return set_label(args->sandbox, value, err);
	case IDEMPOTENCY_KEY:
		if (!text_is_name(value, 255, "-_.:/+="))
			return error_set(err, 0, "give 1 to 255 letters, digits and \"-_.:/+=\"");
		return set_text(args->named, options[id].name, value, err);
	case MAIN:
	case INIT:
	case COLD:
	case TRACE:
		return json_object_set_new(args->sandbox, options[id].name, json_true());
	case NO_ENV:
		return json_object_set_new(args->sandbox, "noEnv", json_true());
	case NO_SNAPSHOTS:
	case NO_MONITORING:
		return json_object_set_new(args->sandbox, options[id].name + strlen("no-"),
					   json_false());
	case BOOT_ARGS:
		return set_text(args->sandbox, "bootArgs", value, err);
	case PIN:
		return set_pinned_cpus(args->sandbox, value, err);
	case BUILD_ARG:
	case IMAGE_ENV:
	case ENV:
		return args_set_variable(args->env, value, err);
	case ENV_FILE:
		return add_env_file(args->file_env, value, err);
	case FORCE:
	case FORCE_PRUNE:
		return json_object_update_new(args->named,
					      json_pack("{sb sb}", "force", true, "yes", true));
	case USER:
		return set_text(args->command, "user", value, err);
	case WORKDIR:
		return set_text(args->command, "cwd", value, err);
	case TIMEOUT:
		return set_time(args->command, "timeoutMs", 1, value, err);
	case GITIGNORE:
	case DELETE_EXTRAS:
	case QUIET:
	case ONLY_NAMES:
	case ALL_STATES:
	case INTERACTIVE:
	case NO_STDIN:
	case REMOVE:
	case FOLLOW_LOG:
	case REMOTE_PLAIN_HTTP:
	case ALL:
	case LOCALHOST:
	case KEEP_RUNNING:
	case UNTIL_RESTART:
	case NO_WAIT:
	case NOT_SECRET:
	case IN_GUEST:
	case DRY_RUN:
	case YES:
	case RECORDS:
	case PUBLIC:
	case NO_WAKE:
	case SSH_CONFIG:
	case NO_MEMORY:
	case PASSWORD_STDIN:
	case PLAIN_HTTP:
	case TTY:
	case DETACH:
	case OPEN_STDIN:
	case RECURSIVE:
	case OVERWRITE:
	case FOLLOW:
	case NO_IMAGES:
		return json_object_set_new(args->named, options[id].name, json_true());
	case STDOUT_OFFSET:
	case STDERR_OFFSET:
	case OFFSET:
	case LENGTH:
		if (!text_to_number(value, INT64_MAX, &number))
			return error_set(err, 0, "give a number of bytes");
		return json_object_set_new(args->named, options[id].name, json_integer(number));
	case ACCOUNT:
	case SINCE:
	case UNTIL:
	case LOGIN:
	case KEEP_PREFIX:
	case MODE:
	case USERNAME:
	case KEY_FILE:
	case SECRET_FILE:
	case CA_FILE:
	case REMOTE_NAME:
	case TAG:
	case DOCKERFILE:
		return set_text(args->named, options[id].name, value, err);
	case SIGNAL:
		return set_signal(args->named, value, err);
	case PORT:
		if (!text_to_number(value, UINT16_MAX, &number))
			return error_set(err, 0, "give a number up to 65535");
		return number ? json_object_set_new(args->settings, "listen",
						    json_sprintf(LOOPBACK ":%u", (unsigned)number))
			      : 0;
	default:
		args->emulate |= id == EMULATE;
		args->self_test |= id == SELF_TEST;
		args->json |= id == JSON;
		args->help |= id == HELP;
		return apply_to_body(args->body, id, value, err);
	}
}

/* One command's options, as getopt_long takes them. */
struct syntax {
	uint64_t groups;
	char letters[sizeof("-:") + 2 * (size_t)OPTION_COUNT];
	struct option names[OPTION_COUNT + 1];
	const struct option_spec *by_code[FIRST_LONG_CODE + OPTION_COUNT];
};

static void describe_syntax(struct syntax *syntax)
{
	/* Operands come in their place, and getopt_long prints nothing. */
	char *letters = stpcpy(syntax->letters, "-:");
	struct option *name = syntax->names;

	for (int id = 0; id < OPTION_COUNT; id++) {
		const struct option_spec *option = &options[id];

		if (!option_is_taken(option, syntax->groups))
			continue;
		*name++ = (struct option){ option->name,
					   option->value ? required_argument : no_argument, NULL,
					   FIRST_LONG_CODE + id };
		syntax->by_code[FIRST_LONG_CODE + id] = option;
		if (!option->letter)
			continue;
		syntax->by_code[(uint8_t)option->letter] = option;
		*letters++ = option->letter;
		letters = stpcpy(letters, option->value ? ":" : "");
	}
}

/* getopt_long takes the start of a name too, which a new option could make ambiguous. */
static bool is_abbreviated(const char *word, const struct option_spec *option)
{
	return text_after(word, "--") && !text_after(word + 2, option->name);
}

/* getopt_long tells only its first byte. */
static char *unknown_letter_in(const char *word)
{
	const char *letter = strchrnul(word, optopt);
	int len = 1;

	while (*letter && (letter[len] & 0xc0) == 0x80)
		len++;
	return xasprintf("-%.*s", len, letter);
}

/* What follows '=' may be a secret, and so may what follows a letter. */
static int refuse_unknown(const struct syntax *syntax, const char *word, struct error *err)
{
	autofree char *name = xstrndup(word, strcspn(word, "="));
	autofree char *flag = text_after(word, "--") ? xstrdup(name) : unknown_letter_in(word);
	const char *advice = docker_advice_on_option(flag, syntax->groups);
	struct nearest nearest = { .typed = name + strspn(name, "-") };

	if (advice)
		return error_set(err, 0, "there is no option %s; %s", flag, advice);
	for (const struct option *each = syntax->names; each->name && strlen(name) > 2; each++)
		nearest_consider(&nearest, each->name);

	autofree char *question = nearest_question(&nearest, "--");

	return error_set(err, 0, "unknown option %s%s", nearest.name ? name : flag, question);
}

static int take_option(struct args *args, const struct syntax *syntax, int code, const char *word,
		       struct error *err)
{
	bool is_refused = code == '?' || code == ':';
	const struct option_spec *option = syntax->by_code[is_refused ? MAX(optopt, 0) : code];

	if (!option || is_abbreviated(word, option))
		return refuse_unknown(syntax, word, err);
	if (is_refused)
		return error_set(err, 0, "--%s %s", option->name,
				 option->value ? "needs a value" : "takes no value");

	const char *value = optarg ?: "";
	/* A variable's value may be a secret. */
	int shown = option == &options[ENV] || option == &options[BUILD_ARG]
			    ? (int)strcspn(value, "=")
			    : INT_MAX;

	if (apply(args, option - options, value, err) < 0)
		return error_prefix(err, "--%s %.*s", option->name, shown, value);
	return 0;
}

int args_parse(struct args *args, int argc, char **argv, uint64_t groups, int own_operands,
	       struct error *err)
{
	struct syntax syntax = { .groups = groups };

	*args = (struct args){ json_object(), json_object(),
			       json_object(), json_object(),
			       json_object(), json_object(),
			       json_object(), .operands = xcalloc(argc + 1, sizeof(char *)) };
	describe_syntax(&syntax);
	while (args->operand_count <= own_operands) {
		const char *word = argv[optind];
		int code = getopt_long(argc, argv, syntax.letters, syntax.names, NULL);

		if (code == -1) {
			args->has_dashes = word != NULL;
			break;
		}
		if (code == OPERAND)
			args->operands[args->operand_count++] = optarg;
		else if (take_option(args, &syntax, code, word, err) < 0)
			return -1;
	}
	while (optind < argc)
		args->operands[args->operand_count++] = argv[optind++];
	return json_object_update_missing(args->env, args->file_env);
}

void args_prepend(struct args *args, const char *operand)
{
	memmove(args->operands + 1, args->operands, args->operand_count++ * sizeof(char *));
	args->operands[0] = (char *)operand;
}
