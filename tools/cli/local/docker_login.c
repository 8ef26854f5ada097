#include "tools/cli/local/docker_login.h"

#include <limits.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/home/home.h"
#include "tools/cli/io/input_file.h"
#include "tools/cli/local/subprocess.h"

#define CONFIG_MAX (4 * MIB)
#define HUB "index.docker.io"
#define HUB_SERVER "https://" HUB "/v1/"

/* Of a reference, or of a key in the file, which may be a URL. */
static char *host_of(const char *text)
{
	const char *start = strstr(text, "://") ? strstr(text, "://") + 3 : text;
	autofree char *host = text_lowered(xstrndup(start, strcspn(start, "/")));
	bool is_hub = text_equal(host, "docker.io") || text_equal(host, "registry-1.docker.io");

	return xstrdup(is_hub ? HUB : host);
}

static char *registry_of(const char *reference)
{
	autofree char *host = host_of(reference);
	bool is_named =
		strchr(reference, '/') && (strpbrk(host, ".:") || text_equal(host, "localhost"));

	return xstrdup(is_named ? host : HUB);
}

static json_t *entry_for(json_t *entries, const char *registry)
{
	const char *key;
	json_t *entry;

	json_object_foreach(entries, key, entry) {
		autofree char *host = host_of(key);

		if (text_equal(host, registry))
			return entry;
	}
	return NULL;
}

static void set_login(json_t *request, const char *username, const char *password)
{
	if (!*username || !*password)
		return;
	json_object_set_new(request, "username", json_from_text(username));
	json_object_set_new(request, "password", json_from_text(password));
}

/* One that fails has no login for this registry, or is not installed. A public image needs none. */
static void ask_helper(json_t *request, const char *helper, const char *registry)
{
	autofree char *program = xasprintf("docker-credential-%s", helper);
	const char *server = text_equal(registry, HUB) ? HUB_SERVER : registry;
	autobuffer struct buffer output = { 0 };

	if (subprocess_filter((char *[]){ program, "get", NULL }, server, strlen(server),
			      SHOW_ERRORS, &output) != 0)
		return;

	autojson json_t *login = json_from_any(buffer_text(&output), output.len, NULL);

	set_login(request, text_field(login, "Username"), text_field(login, "Secret"));
}

static int take_entry(json_t *request, const json_t *entry, struct error *err)
{
	autofree char *padded = xstrdup(text_field(entry, "auth"));
	const char *encoded = text_trimmed(padded);
	autobuffer struct buffer pair = { 0 };

	set_login(request, text_field(entry, "username"), text_field(entry, "password"));
	if (base64_decode(&pair, encoded, strlen(encoded)) && strchr(buffer_text(&pair), ':')) {
		char *password = pair.data;
		const char *username = strsep(&password, ":");

		set_login(request, username, password);
	} else if (*encoded) {
		return error_set(
			err, 0,
			"the registry's \"auth\" in Docker's config.json is not USER:PASSWORD in "
			"base64; run 'docker login' again, or give --username");
	}
	return 0;
}

int docker_login_add(json_t *request, struct error *err)
{
	const char *folder = nonempty_variable("DOCKER_CONFIG");
	autofree char *path = folder ? xasprintf("%s/config.json", folder)
				     : xasprintf("%s/.docker/config.json", getenv("HOME") ?: "");
	autofree char *registry = registry_of(text_field(request, "reference"));
	autojson json_t *file = json_object();

	if (access(path, F_OK) < 0)
		return 0;
	if (input_file_into(file, "text", path, CONFIG_MAX, err) < 0)
		return -1;

	const char *text = text_field(file, "text");
	json_error_t problem;
	autojson json_t *config =
		json_loads(text[strspn(text, " \t\r\n")] ? text : "{}", 0, &problem);

	/* The parser's own message quotes the file, which has passwords. */
	if (!config)
		return error_set(err, 0, "%s:%d is not JSON; mend it, or give --username", path,
				 problem.line);

	const char *helper =
		json_string_value(entry_for(json_object_get(config, "credHelpers"), registry))
			?: text_field(config, "credsStore");

	if (take_entry(request, entry_for(json_object_get(config, "auths"), registry), err) < 0)
		return -1;
	if (text_is_name(helper, NAME_MAX, "-_."))
		ask_helper(request, helper, registry);
	return 0;
}
