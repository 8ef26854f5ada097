#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "lib/archive/staged_file.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/home/home.h"

#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/show.h"
#include "tools/cli/commands/verbs.h"

static int create(const struct client *client, struct args *args, char **operands,
		  struct error *err)
{
	json_object_set_new(args->body, "name", json_from_text(operands[0]));
	return show_field(args, client_ask(client, "POST", "/v1/keys", args->body, err), "secret");
}

static int list(const struct client *client, struct args *args, char **operands, struct error *err)
{
	static const struct column columns[] = { { "ID", "id" },
						 { "NAME", "name" },
						 { "EXPIRES", "expiresAt" },
						 { "OWN-ONLY", "ownOnly" },
						 { "SANDBOXES", "sandboxes" },
						 { "ENVIRONMENTS", "environments" },
						 { "SCOPES", "scopes" },
						 { 0 } };

	return show_table(args, client_list(client, "keys", "", err), columns);
}

/* Takes the answer over. Gives its list, or NULL. */
static json_t *access_in(json_t *answer)
{
	autojson json_t *owned = answer;

	return json_incref(json_object_get(owned, "access"));
}

static int show_access(const struct args *args, json_t *access)
{
	static const struct column columns[] = { { "KIND", "kind" },
						 { "NAME", "name" },
						 { "SANDBOX", "sandboxId" },
						 { "ID", "id" },
						 { 0 } };

	return show_table(args, access, columns);
}

static int list_access(const struct client *client, struct args *args, char **operands,
		       struct error *err)
{
	return show_access(args, access_in(client_ask_about(client, "GET", "keys", operands[0],
							    "/access", NULL, err)));
}

static int confirm_revocation(const struct client *client, const struct args *args,
			      const char *name, struct error *err)
{
	autojson json_t *access =
		access_in(client_ask_about(client, "GET", "keys", name, "/access", NULL, err));
	autofree char *warning = xasprintf(
		"These %zu end with the key %s, for good. 'sbx key replace' would keep them.",
		json_array_size(access), name);

	if (!json_array_size(access))
		return access ? 0 : -1;
	show_access(args, json_incref(access));
	return confirm(args, warning, "yes", err);
}

/* Like rm, it goes on after one that fails. */
static int revoke_each(const struct client *client, struct args *args, char **operands,
		       struct error *err)
{
	json_t *ended = json_array();
	int status = 0;

	for (char **name = operands; *name; name++) {
		autojson json_t *access =
			can_ask(args) && confirm_revocation(client, args, *name, err) < 0
				? NULL
				: access_in(client_ask_about(client, "DELETE", "keys", *name, "",
							     NULL, err));

		if (json_array_extend(ended, access) < 0) {
			log_line("%s", err->text);
			status = 1;
		}
	}
	if (json_array_size(ended) || args->json)
		show_access(args, ended);
	return status;
}

static int write_owner_key(const char *home, const char *secret)
{
	autoclose int folder = open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	autofree char *line = xasprintf("%s\n", secret);
	autodiscard struct staged_file file = { .fd = -1 };
	struct stat old;

	if (fstatat(folder, HOME_OWNER_KEY, &old, 0) < 0 || staged_file_open(&file, folder) < 0 ||
	    write_full(file.fd, line, strlen(line)) < 0 ||
	    fchown(file.fd, old.st_uid, old.st_gid) < 0 ||
	    fchmod(file.fd, old.st_mode & 0777) < 0 || fsync(file.fd) < 0)
		return -1;
	return staged_file_commit(&file, HOME_OWNER_KEY);
}

static int replace(const struct client *client, struct args *args, char **operands,
		   struct error *err)
{
	json_t *key =
		client_ask_about(client, "POST", "keys", operands[0], "/replace", args->body, err);

	if (text_equal(text_field(key, "name"), "owner") &&
	    (!client->home || write_owner_key(client->home, text_field(key, "secret")) < 0))
		log_line("write this secret into " HOME_OWNER_KEY " in the daemon's state folder");
	return show_field(args, key, "secret");
}

int command_key(struct args *args, struct error *err)
{
	static const struct verb verbs[] = {
		{ "create", "NAME", 1, 1, create },
		{ "ls", "", 0, 0, list },
		{ "access", "NAME", 1, 1, list_access },
		{ "replace", "NAME", 1, 1, replace },
		{ "revoke", "NAME...", 1, INT_MAX, revoke_each },
		{ 0 },
	};

	return verbs_run("key", verbs, args, err);
}
