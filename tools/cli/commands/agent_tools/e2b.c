/* sbx e2b env: prepares an account for E2B's SDKs, and prints the variables that lead them here. */

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/random.h"
#include "lib/base/text.h"
#include "lib/home/home.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/images/image_call.h"
#include "tools/cli/commands/verbs.h"

#define KEY_PREFIX "sbx_"
#define ROOTS_MAX (16 * MIB)
#define INTERPRETER_MEMORY_MIB 1024

/* The first start of an image boots it, which on a slow host outlasts an SDK's patience. */
static int start_once(const struct client *client, const char *image, struct error *err)
{
	autojson json_t *body = json_pack(
		"{s[s] s{ss sb so*}}", "argv", "true", "sandbox", "image", image, "noEnv", true,
		"memoryMib",
		text_equal(image, "interpreter") ? json_integer(INTERPRETER_MEMORY_MIB) : NULL);

	log_line("starting the image %s for the first time", image);

	autojson json_t *result = client_ask(client, "POST", "/v1/run", body, err);

	return result ? 0 : -1;
}

static int provide_image(const struct client *client, const char *name, const char *recipe,
			 struct error *err)
{
	autofree char *path = client_path("images", name);
	struct call call = { "GET", .path = path };
	int result = client_call(client, &call, err);

	json_decref(call.answer);
	if (call.status != 404)
		return result;
	log_line("building the image %s; this happens once", name);

	autojson json_t *image = image_from_recipe(client, recipe, NULL, err);

	if (!image)
		return error_prefix(err, "get the image %s", name);
	return text_equal(recipe, "builder") ? 0 : start_once(client, name, err);
}

/* It has what E2B's calls need, as far as the key that asks has that. */
static json_t *make_key(const struct client *client, struct args *args, struct error *err)
{
	char digits[9];

	random_hex(digits, sizeof(digits) - 1);
	json_object_set_new(args->body, "name", json_sprintf("e2b-%s", digits));
	if (!json_object_get(args->body, "scopes"))
		json_object_set_new(args->body, "scopes",
				    json_pack("[ssssssssss]", "read", "create", "exec", "files",
					      "lifecycle", "network", "snapshots", "images",
					      "volumes", "environments"));
	return client_ask(client, "POST", "/v1/keys", args->body, err);
}

/* The local CA can vouch only for the node's own domain, where get_host's names are. */
static json_t *write_trust(const struct client *client)
{
	const char *cache = nonempty_variable("XDG_CACHE_HOME"), *home = nonempty_variable("HOME");
	autofree char *own_path = client->home ? xasprintf("%s/" HOME_CA, client->home) : NULL;
	autofree char *above = cache ? xstrdup(cache) : xasprintf("%s/.cache", home ?: "");
	autofree char *folder = xasprintf("%s/sandboxer", above),
		      *path = xasprintf("%s/e2b-roots.pem", folder);
	autobuffer struct buffer own = { 0 }, roots = { 0 };

	if (!own_path || !(cache || home) || read_file_at(AT_FDCWD, own_path, &own, MIB) < 0 ||
	    read_file_at(AT_FDCWD,
			 nonempty_variable("SSL_CERT_FILE") ?: "/etc/ssl/certs/ca-certificates.crt",
			 &roots, ROOTS_MAX) < 0)
		return NULL;
	if (nonempty_variable("NODE_EXTRA_CA_CERTS") &&
	    !text_equal(getenv("NODE_EXTRA_CA_CERTS") ?: "", path)) {
		autobuffer struct buffer extra = { 0 };

		read_file_at(AT_FDCWD, getenv("NODE_EXTRA_CA_CERTS"), &extra, ROOTS_MAX);
		if (!strstr(buffer_text(&roots), buffer_text(&extra)))
			buffer_printf(&roots, "\n%s", buffer_text(&extra));
	}
	if (!strstr(buffer_text(&roots), buffer_text(&own)))
		buffer_printf(&roots, "\n%s", buffer_text(&own));
	mkdir(above, 0700);
	mkdir(folder, 0700);
	return replace_file_at(AT_FDCWD, path, roots.data, roots.len, 0644) < 0 ? NULL
										: json_string(path);
}

static void print_exports(json_t *variables)
{
	const char *name;
	json_t *value;

	json_object_foreach(variables, name, value) {
		printf("export %s='", name);
		for (const char *at = json_string_value(value); *at; at++)
			printf("%.*s", *at == '\'' ? 4 : 1, *at == '\'' ? "'\\''" : at);
		puts("'");
	}
}

static int print_environment(const struct client *client, struct args *args, char **operands,
			     struct error *err)
{
	if (!json_object_get(args->named, "no-images") &&
	    (provide_image(client, "debian", "debian", err) < 0 ||
	     provide_image(client, "interpreter", "interpreter", err) < 0 ||
	     provide_image(client, "sandboxer/builder", "builder", err) < 0))
		return error_remedy(err, "--no-images goes on without the stock images");

	autojson json_t *key = make_key(client, args, err),
			*trust = key ? write_trust(client) : NULL;

	if (!key)
		return -1;

	autojson json_t *variables =
		json_pack("{ss+ ss ss ss sO* sO*}", "E2B_API_KEY", "e2b_",
			  text_after(text_field(key, "secret"), KEY_PREFIX) ?: "", "E2B_API_URL",
			  client->url, "E2B_SANDBOX_URL", client->url, "E2B_VOLUME_API_URL",
			  client->url, "SSL_CERT_FILE", trust, "NODE_EXTRA_CA_CERTS", trust);

	log_line("made the key %s; 'sbx key revoke' ends it", text_field(key, "name"));
	if (args->json)
		print_json(variables);
	else
		print_exports(variables);
	return 0;
}

int command_e2b(struct args *args, struct error *err)
{
	static const struct verb verbs[] = { { "env", "", 0, 0, print_environment }, { 0 } };

	return verbs_run("e2b", verbs, args, err);
}
