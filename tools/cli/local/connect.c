#include "tools/cli/local/connect.h"

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/home/home.h"
#include "tools/cli/local/local_daemon.h"

static int find_daemon(struct client *client, bool needs_key, struct error *err)
{
	const char *url = nonempty_variable("SANDBOXER_URL"),
		   *key = nonempty_variable("SANDBOXER_TOKEN");

	if (url) {
		size_t len = strlen(url);

		if (!key && needs_key)
			return error_set(err, 0,
					 "SANDBOXER_URL is set, so set SANDBOXER_TOKEN too");
		*client = (struct client){ .url = xstrndup(url, len - (url[len - 1] == '/')) };
	} else {
		autofree char *home = home_path(err);

		if (!home)
			return -1;
		if (client_for_home(client, home, err) < 0 &&
		    (err->code != ESRCH ||
		     local_daemon_start(home, &(struct up_options){ 0 }, err) < 0 ||
		     client_for_home(client, home, err) < 0))
			return -1;
	}
	if (key && !text_is_name(key, 256, "_-."))
		return error_set(err, 0, "SANDBOXER_TOKEN has characters that no key has");
	if (key)
		client->key = xstrdup(key);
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
