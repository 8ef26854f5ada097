#include "tools/cli/local/remotes.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "lib/archive/staged_file.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"
#include "lib/home/home.h"

#define FILE_NAME "remotes.json"
#define FILE_MAX MIB
#define FORMAT_VERSION 1

bool remote_is_name(const char *name)
{
	return text_is_name(name, 300, "-_.:[]") && !text_equal(name, REMOTE_LOCAL);
}

bool remote_is_key(const char *key)
{
	return text_is_name(key, REMOTE_KEY_MAX, "_-.");
}

static int check(const json_t *file, struct error *err)
{
	json_t *remotes = json_object_get(file, "remotes"), *remote;
	const char *name;

	if (number_field(file, "version") != FORMAT_VERSION)
		return error_set(err, 0, "its \"version\" is not %d, so it may be a newer sbx's",
				 FORMAT_VERSION);
	if (!json_is_object(remotes))
		return error_set(err, 0, "it has no object \"remotes\"");
	json_object_foreach(remotes, name, remote)
		if (!remote_is_name(name) || !*text_field(remote, "url") ||
		    !remote_is_key(text_field(remote, "key")))
			return error_set(err, 0, "the remote \"%s\" lacks a valid name, url or key",
					 name);
	return 0;
}

/* The parser's own message may quote a key. */
static json_t *parse(const struct buffer *text, struct error *err)
{
	json_error_t problem;
	autojson json_t *file =
		json_loadb(buffer_text(text), text->len, JSON_REJECT_DUPLICATES, &problem);

	if (!file)
		error_set(err, 0, "line %d is not valid JSON in UTF-8", problem.line);
	return file && check(file, err) == 0 ? json_incref(file) : NULL;
}

json_t *remotes_read(struct error *err)
{
	autofree char *home = home_path_of_user(err);
	autofree char *path = xasprintf("%s/" FILE_NAME, home ?: "");
	autobuffer struct buffer text = { 0 };
	json_t *file = NULL;
	struct stat st;

	if (!home || stat(path, &st) < 0)
		return json_pack("{si sn s{}}", "version", FORMAT_VERSION, "current", "remotes");
	if (st.st_mode & (S_IRWXG | S_IRWXO)) {
		error_set(err, 0, "%s holds keys, and is open to other users; run chmod 600 on it",
			  path);
	} else if (read_file_at(AT_FDCWD, path, &text, FILE_MAX) < 0) {
		error_set(err, errno, "read %s", path);
	} else if (!(file = parse(&text, err))) {
		error_prefix(err, "%s", path);
		error_remedy(err, "correct it, or delete it and use 'sbx login' again");
	}
	return file;
}

int remotes_change(int (*change)(json_t *file, void *context, struct error *err), void *context,
		   struct error *err)
{
	autofree char *home = home_path_of_user(err);
	autoclose int folder = home ? home_open(home, err) : -1;
	autodiscard struct staged_file staged = { .fd = -1 };

	if (folder < 0)
		return -1;
	if (flock(folder, LOCK_EX) < 0)
		return error_set(err, errno, "lock %s", home);

	autojson json_t *file = remotes_read(err);

	if (!file || change(file, context, err) < 0)
		return -1;
	if (staged_file_open(&staged, folder) < 0 ||
	    json_dumpfd(file, staged.fd, JSON_INDENT(2)) < 0 ||
	    write_full(staged.fd, "\n", 1) < 0 || fsync(staged.fd) < 0 ||
	    staged_file_commit(&staged, FILE_NAME) < 0)
		return error_set(err, errno, "write %s/" FILE_NAME, home);
	return 0;
}

const char *remotes_chosen(const json_t *file)
{
	return nonempty_variable("SANDBOXER_REMOTE") ?: text_or_null(text_field(file, "current")) ?: REMOTE_LOCAL;
}

json_t *remotes_find(const json_t *file, const char *name, struct error *err)
{
	json_t *remote = json_object_get(json_object_get(file, "remotes"), name);

	if (!remote)
		error_set(err, 0,
			  "there is no remote \"%s\"; 'sbx remote ls' lists them, and 'sbx login "
			  "URL' adds one",
			  name);
	return remote;
}

const char *remotes_name_for_url(const json_t *file, const char *url)
{
	const char *name, *found = NULL;
	unsigned count = 0;
	json_t *remote;

	json_object_foreach(json_object_get(file, "remotes"), name, remote) {
		if (!text_equal(text_field(remote, "url"), url))
			continue;
		if (text_equal(name, remotes_chosen(file)))
			return name;
		found = name;
		count++;
	}
	return count == 1 ? found : NULL;
}

struct client remote_client(const char *name, const json_t *remote)
{
	const char *ca_file = text_field(remote, "caFile");

	return (struct client){ .url = xstrdup(text_field(remote, "url")),
				.key = xstrdup(text_field(remote, "key")),
				.remote = name ? xstrdup(name) : NULL,
				.ca_file = *ca_file ? xstrdup(ca_file) : NULL,
				/* A proxy could read the key. */
				.is_direct = text_after(text_field(remote, "url"), "http://") };
}
