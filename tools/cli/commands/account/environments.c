#include <fcntl.h>
#include <limits.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/show.h"
#include "tools/cli/commands/verbs.h"
#include "tools/cli/io/dotenv.h"
#include "tools/cli/io/table.h"

#define COLLECTION "environments"
#define INPUT_MAX MIB

/* Takes changes over. */
static int change(const struct client *client, struct args *args, const char *name, json_t *changes,
		  struct error *err)
{
	autojson json_t *body = changes;

	if (!body)
		return error_set(err, 0, "a name or a value is not valid UTF-8");
	return show_field(args, client_ask_about(client, "PATCH", COLLECTION, name, "", body, err),
			  NULL);
}

/* "-" is standard input. */
static int read_input(const char *path, struct buffer *bytes, struct error *err)
{
	bool is_standard = text_equal(path, "-");

	if (is_standard && isatty(STDIN_FILENO))
		log_line("reading standard input; Ctrl-D ends it");
	if ((is_standard ? read_to_end(STDIN_FILENO, bytes, INPUT_MAX)
			 : read_file_at(AT_FDCWD, path, bytes, INPUT_MAX)) < 0)
		return error_set(err, errno, "read %s, of at most 1 MiB",
				 is_standard ? "standard input" : path);
	return 0;
}

static int create(const struct client *client, struct args *args, char **operands,
		  struct error *err)
{
	json_object_set_new(args->body, "name", json_from_text(operands[0]));
	return show_field(args, client_ask(client, "POST", "/v1/" COLLECTION, args->body, err),
			  "id");
}

static int list(const struct client *client, struct args *args, char **operands, struct error *err)
{
	static const struct column columns[] = { { "NAME", "name" },
						 { "VERSION", "version" },
						 { "THIRD PARTY", "thirdParty" },
						 { "VARIABLES", "variables" },
						 { "FILES", "files" },
						 { 0 } };

	return show_table(args, client_list(client, COLLECTION, "", err), columns);
}

static int show(const struct client *client, struct args *args, char **operands, struct error *err)
{
	return show_fields(args,
			   client_ask_about(client, "GET", COLLECTION, operands[0], "", NULL, err));
}

static int set_all(const struct client *client, struct args *args, const char *name, json_t *values,
		   struct error *err)
{
	json_t *variables = json_object(), *value;
	const char *key;

	autojson json_t *hosts = json_object_get(args->named, "in-guest")
					 ? json_array()
					 : json_incref(json_object_get(args->named, "only-to"));

	json_object_foreach(values, key, value)
		json_object_set_new(variables, key,
				    json_pack("{sO sb sO* sO* sO*}", "value", value, "secret",
					      !json_object_get(args->named, "not-secret"), "onlyTo",
					      hosts, "headers",
					      json_object_get(args->named, "header"), "keepPrefix",
					      json_object_get(args->named, "keep-prefix")));
	if (change(client, args, name, json_pack("{so}", "variables", variables), err) < 0)
		return -1;
	if (json_array_size(hosts) && isatty(STDERR_FILENO))
		log_line("a sandbox that has no placeholder for it yet gets one with 'sbx env "
			 "upgrade %s'",
			 name);
	return 0;
}

static int set(const struct client *client, struct args *args, char **operands, struct error *err)
{
	for (char **pair = operands + 1; *pair; pair++)
		if (args_set_variable(args->env, *pair, err) < 0)
			return -1;
	return set_all(client, args, operands[0], args->env, err);
}

static json_t *read_dotenv(const char *path, struct error *err)
{
	autobuffer struct buffer bytes = { 0 };

	if (read_input(path, &bytes, err) < 0)
		return NULL;

	json_t *variables = dotenv_parse(buffer_text(&bytes), bytes.len, err);

	if (!variables)
		error_prefix(err, "%s", path);
	return variables;
}

static int import(const struct client *client, struct args *args, char **operands,
		  struct error *err)
{
	autojson json_t *variables = read_dotenv(operands[1] ?: "-", err);

	if (!variables)
		return -1;
	if (client)
		return set_all(client, args, operands[0], variables, err);
	print_json(variables);
	return 0;
}

static int set_file(const struct client *client, struct args *args, char **operands,
		    struct error *err)
{
	autobuffer struct buffer bytes = { 0 }, encoded = { 0 };

	if (read_input("-", &bytes, err) < 0)
		return -1;
	base64_encode(&encoded, bytes.data, bytes.len);
	return change(client, args, operands[0],
		      json_pack("{s{ss}}", "files", operands[1], buffer_text(&encoded)), err);
}

static int set_repository(const struct client *client, struct args *args, char **operands,
			  struct error *err)
{
	autobuffer struct buffer password = { 0 };

	if (read_input("-", &password, err) < 0)
		return -1;
	return change(client, args, operands[0],
		      json_pack("{s{s{ss ss% sb}}}", "repositories", operands[1], "username",
				operands[2], "password", buffer_text(&password),
				strcspn(buffer_text(&password), "\r\n"), "inGuest",
				!!json_object_get(args->named, "in-guest")),
		      err);
}

static int set_ssh_key(const struct client *client, struct args *args, char **operands,
		       struct error *err)
{
	autobuffer struct buffer key = { 0 };

	if (read_input("-", &key, err) < 0)
		return -1;
	return change(
		client, args, operands[0],
		json_pack("{s{ss}}", "sshKeys", operands[1] ?: "id_ed25519", buffer_text(&key)),
		err);
}

/* Of every kind that has this name. */
static bool add_removals(json_t *changes, const json_t *environment, const char *name)
{
	static const char *const kinds[] = { "variables", "files", "repositories", "sshKeys" };
	bool found = false;
	json_t *entry;
	size_t i;

	for (const char *const *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
		json_array_foreach(json_object_get(environment, *kind), i, entry) {
			if (!text_equal(json_string_value(entry) ?: text_field(entry, "name"),
					name))
				continue;

			autojson json_t *removal = json_pack("{s{sn}}", *kind, name);

			json_object_update_recursive(changes, removal);
			found = true;
		}
	}
	return found;
}

static int unset(const struct client *client, struct args *args, char **operands, struct error *err)
{
	autojson json_t *environment =
		client_ask_about(client, "GET", COLLECTION, operands[0], "", NULL, err);

	if (!environment)
		return -1;
	for (char **name = operands + 1; *name; name++)
		if (!add_removals(args->body, environment, *name))
			return error_set(
				err, 0,
				"%s has nothing named %.*s; 'sbx env show' lists what it has",
				operands[0], (int)strcspn(*name, "="), *name);
	if (change(client, args, operands[0], json_incref(args->body), err) < 0)
		return -1;
	log_line("a secret that was bound to hosts is sent no more; sandboxes keep all else until "
		 "'sbx env upgrade %s'",
		 operands[0]);
	return 0;
}

static int confirm_upgrade(const struct client *client, const struct args *args, const char *name,
			   struct error *err)
{
	autojson json_t *environment =
		client_ask_about(client, "GET", COLLECTION, name, "", NULL, err);
	autojson json_t *sandboxes = environment ? client_list(client, "sandboxes", "", err) : NULL;
	unsigned outdated = 0;
	json_t *sandbox;
	size_t i;

	if (!sandboxes)
		return -1;
	json_array_foreach(sandboxes, i, sandbox)
		outdated += text_equal(text_field(sandbox, "environment"),
				       text_field(environment, "name")) &&
			    number_field(sandbox, "environmentVersion") <
				    number_field(environment, "version");

	autofree char *warning = xasprintf(
		"%u sandboxes have an earlier version. If a secret was removed or changed since, "
		"they\n"
		"and the snapshots that held it lose their saved memory, and keep their disks.",
		outdated);

	return confirm(args, warning, "yes", err);
}

static int upgrade(const struct client *client, struct args *args, char **operands,
		   struct error *err)
{
	static const struct column columns[] = {
		{ "ID", "id" }, { "NAME", "name" }, { "NOTE", "stateReason" }, { 0 }
	};
	if (can_ask(args) && confirm_upgrade(client, args, operands[0], err) < 0)
		return -1;

	autojson json_t *answer =
		client_ask_about(client, "POST", COLLECTION, operands[0], "/upgrade", NULL, err);
	json_t *snapshot;
	size_t i;

	json_array_foreach(json_object_get(answer, "snapshotsHoldingRemovedSecrets"), i, snapshot)
		log_line("the snapshot %s has held a removed secret, so only its disk is kept",
			 text_or_null(text_field(snapshot, "name")) ?: text_field(snapshot, "id"));
	return show_table(args,
			  json_incref(args->json ? answer : json_object_get(answer, "sandboxes")),
			  columns);
}

static int set_default(const struct client *client, struct args *args, char **operands,
		       struct error *err)
{
	autojson json_t *body =
		json_pack("{so}", "defaultEnvironment", json_from_text(operands[0] ?: ""));

	return show_field(args, client_ask(client, "PATCH", "/v1/account", body, err), NULL);
}

static int remove_each(const struct client *client, struct args *args, char **operands,
		       struct error *err)
{
	return client_delete_each(client, COLLECTION, operands);
}

/* Where one of them did nothing, a secret would go to guests that was meant not to. */
static const char *misuse_of_binding(const struct args *args)
{
	const char *verb = args->operands[0];
	bool binds = json_object_get(args->named, "only-to") ||
		     json_object_get(args->named, "header") ||
		     json_object_get(args->named, "keep-prefix");

	if (binds && json_object_get(args->named, "in-guest"))
		return "--in-guest goes with none of --only-to, --header and --keep-prefix";
	if (binds && !text_equal(verb, "set") && !text_equal(verb, "import"))
		return "--only-to, --header and --keep-prefix are for 'sbx env set' and 'sbx env "
		       "import'; a repository's password is bound to its host as it is";
	return NULL;
}

int command_env(struct args *args, struct error *err)
{
	static const struct verb verbs[] = {
		{ "create", "NAME", 1, 1, create },
		{ "ls", "", 0, 0, list },
		{ "show", "NAME", 1, 1, show },
		{ "set", "NAME K=V...", 2, INT_MAX, set },
		{ "import", "NAME [FILE]", 1, 2, import },
		{ "file", "NAME PATH < FILE", 2, 2, set_file },
		{ "repo", "NAME HOST USER < PASSWORD", 3, 3, set_repository },
		{ "ssh-key", "NAME [KEY_NAME] < FILE", 1, 2, set_ssh_key },
		{ "unset", "NAME K|PATH|HOST|KEY_NAME...", 2, INT_MAX, unset },
		{ "upgrade", "NAME", 1, 1, upgrade },
		{ "default", "[NAME]", 0, 1, set_default },
		{ "rm", "NAME...", 1, INT_MAX, remove_each },
		{ 0 },
	};

	if (misuse_of_binding(args)) {
		log_line("%s", misuse_of_binding(args));
		return EXIT_USAGE;
	}
	if (!json_object_get(args->named, "dry-run"))
		return verbs_run("env", verbs, args, err);
	if (text_equal(args->operands[0], "import") && args->operand_count > 1)
		return import(NULL, args, args->operands + 1, err);
	log_line("--dry-run is for: sbx env import NAME [FILE]");
	return EXIT_USAGE;
}
