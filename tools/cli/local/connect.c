#include "tools/cli/local/connect.h"

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/home/home.h"
#include "tools/cli/local/local_daemon.h"
#include "tools/cli/local/remotes.h"

static int use_remote(struct client *client, const json_t *file, const char *name,
		      struct error *err)
{
	const json_t *remote = remotes_find(file, name, err);

	if (!remote)
		return -1;
	*client = remote_client(name, remote);
	return 0;
}

static int use_url(struct client *client, const char *url, bool lacks_key, struct error *err)
{
	size_t len = strlen(url);

	*client = (struct client){ .url = xstrndup(url, len - (url[len - 1] == '/')) };
	if (!lacks_key)
		return 0;

	autojson json_t *file = remotes_read(err);
	const char *name = remotes_name_for_url(file, client->url);

	client_free(client);
	if (name)
		return use_remote(client, file, name, err);
	return file ? error_set(err, 0,
				"SANDBOXER_URL is set, so set SANDBOXER_TOKEN too, or keep a key "
				"for that URL with 'sbx login'")
		    : -1;
}

static int use_local(struct client *client, struct error *err)
{
	autofree char *home = home_path(err);

	if (!home)
		return -1;
	if (client_for_home(client, home, err) == 0)
		return 0;
	if (err->code != ESRCH || local_daemon_start(home, &(struct up_options){ 0 }, err) < 0)
		return -1;
	return client_for_home(client, home, err);
}

static int use_chosen(struct client *client, struct error *err)
{
	autojson json_t *file = remotes_read(err);

	if (!file)
		return -1;
	return text_equal(remotes_chosen(file), REMOTE_LOCAL)
		       ? use_local(client, err)
		       : use_remote(client, file, remotes_chosen(file), err);
}

static int find_daemon(struct client *client, bool needs_key, struct error *err)
{
	const char *url = nonempty_variable("SANDBOXER_URL"),
		   *key = nonempty_variable("SANDBOXER_TOKEN");

	if (key && !remote_is_key(key))
		return error_set(err, 0, "SANDBOXER_TOKEN has characters that no key has");
	if ((url ? use_url(client, url, needs_key && !key, err) : use_chosen(client, err)) < 0)
		return -1;
	if (key) {
		free(client->key);
		client->key = xstrdup(key);
	}
	return 0;
}

int client_connect(struct client *client, struct error *err)
{
	return find_daemon(client, true, err);
}

int client_connect_without_key(struct client *client, struct error *err)
{
	return find_daemon(client, false, err);
}

bool client_goes_elsewhere(void)
{
	autojson json_t *file = remotes_read(&(struct error){ 0 });

	return nonempty_variable("SANDBOXER_URL") || !file ||
	       !text_equal(remotes_chosen(file), REMOTE_LOCAL);
}
