/* login, logout and remote */
#include <curl/curl.h>
#include <fnmatch.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/home/home.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/show.h"
#include "tools/cli/commands/verbs.h"
#include "tools/cli/io/input_file.h"
#include "tools/cli/local/remotes.h"

#define LOOPBACK_HOSTS "@(localhost|127.+([0-9]).+([0-9]).+([0-9])|\\[::1\\])"
#define CHECK_SECONDS 60

struct login {
	const char *name;
	json_t *remote;
};

/* NULL if the URL has no such part. */
static char *part_of(const char *url, CURLUPart which)
{
	CURLU *parsed = curl_url();
	char *part = NULL;

	if (curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK)
		curl_url_get(parsed, which, &part, 0);

	char *copy = part ? xstrdup(part) : NULL;

	curl_free(part);
	curl_url_cleanup(parsed);
	return copy;
}

static char *without_last_slash(const char *url)
{
	size_t len = strlen(url);

	return xstrndup(url, len - (len && url[len - 1] == '/'));
}

static int check_url(const char *url, bool allows_plain, struct error *err)
{
	autofree char *host = part_of(url, CURLUPART_HOST);
	bool is_plain = text_after(url, "http://");

	if (!host || !(is_plain || text_after(url, "https://")) || strpbrk(url, "@?#"))
		return error_set(err, 0,
				 "give a daemon's URL, such as https://sbx.example.com, with no "
				 "user, key or query in it; for a registry, use 'docker login'");
	if (is_plain && !allows_plain && fnmatch(LOOPBACK_HOSTS, host, FNM_EXTMATCH) != 0)
		return error_set(err, 0,
				 "the key would cross the network unencrypted; use https, or "
				 "--plain-http on a network that you trust");
	return 0;
}

static int read_key(json_t *remote, struct error *err)
{
	if (isatty(STDIN_FILENO))
		json_object_set_new(remote, "key", json_from_text(getpass("Key: ") ?: ""));
	else if (input_file_into(remote, "key", "-", KIB, err) < 0)
		return -1;

	autofree char *typed = xstrdup(text_field(remote, "key"));
	const char *key = text_trimmed(typed);

	if (!remote_is_key(key))
		return error_set(err, 0,
				 "that is no key; type or pipe in one that 'sbx key create' has "
				 "printed on that node");
	return json_object_set_new(remote, "key", json_string(key));
}

/* A key that may not read the status is a valid one too. */
static int check_key(const json_t *remote, struct error *err)
{
	struct call call = { "GET", "/v1/status", .timeout_seconds = CHECK_SECONDS };
	struct client client = remote_client(NULL, remote);
	int result = client_call(&client, &call, err);
	autojson json_t *answer = call.answer;

	client_free(&client);
	if (result == 0 && !json_object_get(answer, "version"))
		return error_set(err, 0, "%s is no Sandboxer daemon", text_field(remote, "url"));
	return text_equal(text_field(json_object_get(answer, "error"), "code"), "forbidden")
		       ? 0
		       : result;
}

static int add(json_t *file, void *context, struct error *err)
{
	const struct login *login = context;

	json_object_set(json_object_get(file, "remotes"), login->name, login->remote);
	return json_object_set_new(file, "current", json_string(login->name));
}

static void warn_if_overridden(void)
{
	static const char *const variables[] = { "SANDBOXER_URL", "SANDBOXER_TOKEN",
						 "SANDBOXER_REMOTE" };

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		if (nonempty_variable(variables[i]))
			log_line("%s is set, and wins over this until you unset it", variables[i]);
}

int command_login(struct args *args, struct error *err)
{
	autofree char *url = without_last_slash(args->operands[0]);

	if (args->operands[1])
		return error_set(err, 0,
				 "give only the URL; the key is asked for, or read from standard "
				 "input, since other users can see a command line");
	if (check_url(url, json_object_get(args->named, "plain-http"), err) < 0)
		return -1;

	const char *authority = strstr(url, "://") + strlen("://");
	autofree char *host = xstrndup(authority, strcspn(authority, "/"));
	autojson json_t *remote = json_pack("{so sO*}", "url", json_from_text(url), "caFile",
					    json_object_get(args->named, "ca"));
	struct login login = { json_string_value(json_object_get(args->named, "name")) ?: host,
			       remote };

	if (!remote_is_name(login.name))
		return error_set(
			err, 0,
			"give --name letters, digits and \"-_.:\", other than \"" REMOTE_LOCAL
			"\"");
	if (read_key(remote, err) < 0 || check_key(remote, err) < 0 ||
	    remotes_change(add, &login, err) < 0)
		return -1;
	log_line("commands now go to %s; 'sbx remote use " REMOTE_LOCAL "' switches back",
		 login.name);
	warn_if_overridden();
	return 0;
}

/* given is a name, a URL, or NULL for the chosen one. */
static int forget(json_t *file, void *given, struct error *err)
{
	autofree char *word = without_last_slash(given ?: remotes_chosen(file));
	autofree char *name = xstrdup(remotes_name_for_url(file, word) ?: word);

	if (text_equal(name, REMOTE_LOCAL))
		return error_set(err, 0,
				 "the local daemon has no login; name one of 'sbx remote ls'");
	if (!remotes_find(file, name, err))
		return -1;
	if (text_equal(text_field(file, "current"), name))
		json_object_set_new(file, "current", json_null());
	return json_object_del(json_object_get(file, "remotes"), name);
}

int command_logout(struct args *args, struct error *err)
{
	if (remotes_change(forget, args->operands[0], err) < 0)
		return -1;
	log_line("the key is forgotten here; it stays valid until 'sbx key revoke' ends it");
	return 0;
}

static int choose(json_t *file, void *name, struct error *err)
{
	if (text_equal(name, REMOTE_LOCAL))
		return json_object_set_new(file, "current", json_null());
	return remotes_find(file, name, err)
		       ? json_object_set_new(file, "current", json_string(name))
		       : -1;
}

static int use(const struct client *none, struct args *args, char **operands, struct error *err)
{
	if (remotes_change(choose, operands[0], err) < 0)
		return -1;
	warn_if_overridden();
	return 0;
}

static json_t *describe(const json_t *file, const char *name, json_t *url)
{
	return json_pack("{ss sO? sb}", "name", name, "url", url, "current",
			 text_equal(name, remotes_chosen(file)));
}

static int list(const struct client *none, struct args *args, char **operands, struct error *err)
{
	static const struct column columns[] = {
		{ "NAME", "name" }, { "CURRENT", "current" }, { "URL", "url" }, { 0 }
	};
	autojson json_t *file = remotes_read(err);
	const char *name;
	json_t *remote;

	if (!file)
		return -1;

	json_t *rows = json_pack("[o]", describe(file, REMOTE_LOCAL, NULL));

	json_object_foreach(json_object_get(file, "remotes"), name, remote)
		json_array_append_new(rows, describe(file, name, json_object_get(remote, "url")));
	warn_if_overridden();
	return show_table(args, rows, columns);
}

int command_remote(struct args *args, struct error *err)
{
	static const struct verb verbs[] = {
		{ "ls", "", 0, 0, list },
		{ "use", "NAME|" REMOTE_LOCAL, 1, 1, use },
		{ 0 },
	};
	const struct verb *verb = verbs_find("remote", verbs, 0, args);

	return verb ? verb->run(NULL, args, args->operands + 1, err) : EXIT_USAGE;
}
