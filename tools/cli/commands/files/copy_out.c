/*
 * sbx cp, from a sandbox to here. The guest is hostile: the top name is the user's and never the
 * guest's, and below it lib/archive/tree_unpack.h holds.
 */
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "lib/archive/tree_unpack.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"
#include "tools/cli/commands/files/copy.h"
#include "tools/cli/commands/files/tree_filter.h"

static int unpack_piece(void *reader, const char *data, size_t len, struct error *err)
{
	return tar_read(reader, data, len, err);
}

static int fetch_tree(const struct client *client, const struct args *args,
		      const struct remote_path *source, const char *path, struct error *err)
{
	autobuffer struct buffer parameters = { 0 };

	client_add_parameter(&parameters, "hardLinks", "true");
	tree_filter_add_parameters(args, &parameters);

	autofree char *url = remote_path_url(source, "/archive", parameters.data);
	struct tree_unpacker unpacker;
	struct call call = { "GET", url, .on_bytes = unpack_piece, .context = &unpacker.reader,
			     .counted_as = "received" };
	bool failed = tree_unpacker_open(&unpacker, path, err) < 0 ||
		      client_call(client, &call, err) < 0 ||
		      tree_unpacker_finish(&unpacker, err) < 0;

	/* Or a second try would go inside it. */
	if (failed && unpacker.made_top)
		rmdir(path);
	tree_unpacker_close(&unpacker);
	return failed ? -1 : 0;
}

static int write_piece(void *file, const char *data, size_t len, struct error *err)
{
	if (write_full(((struct staged_file *)file)->fd, data, len) < 0)
		return error_set(err, errno, "write the copy");
	return 0;
}

static int fetch_file(const struct client *client, const struct remote_path *source,
		      const char *path, const json_t *entry, struct error *err)
{
	autofree char *url = remote_path_url(source, "/content", "");
	autofree char *for_parent = xstrdup(path), *for_leaf = xstrdup(path);
	autoclose int dir_fd = open(dirname(for_parent), O_PATH | O_DIRECTORY | O_CLOEXEC);
	autodiscard struct staged_file file = { .fd = -1 };
	struct call call = { "GET",
			     url,
			     .on_bytes = write_piece,
			     .context = &file,
			     .counted_as = "received",
			     .expected_bytes = number_field(entry, "size") };
	mode_t mode = strtoul(text_field(entry, "mode"), NULL, 8);

	if (dir_fd < 0 || staged_file_open(&file, dir_fd) < 0)
		return error_set(err, errno, "write %s", path);
	if (client_call(client, &call, err) < 0)
		return -1;
	if (fchmod(file.fd, mode & ACCESSPERMS) < 0 ||
	    staged_file_commit(&file, basename(for_leaf)) < 0)
		return error_set(err, errno, "write %s", path);
	return 0;
}

/* A link there may be one that an earlier copy planted. */
static int check_place(const char *path, bool for_tree, struct error *err)
{
	struct stat st;

	if (lstat(path, &st) < 0 || (for_tree ? S_ISDIR(st.st_mode) : S_ISREG(st.st_mode)))
		return 0;
	return error_set(err, 0, "%s is %s; remove it, or copy to another place", path,
			 S_ISLNK(st.st_mode) ? "a symbolic link, which is not followed"
			 : for_tree	     ? "not a directory"
					     : "not a regular file");
}

/* The guest does not choose the name, and one with a tilde would be a trap in any shell here. */
static char *local_name(const char *path, bool is_tree)
{
	size_t len = strcspn(path, "/");

	if (*path != '~' || !is_tree || path[len + strspn(path + len, "/")])
		return xstrdup(path);
	return len == 1 ? xstrdup("home") : xstrndup(path + 1, len - 1);
}

int copy_out(const struct client *client, const struct args *args, const struct remote_path *source,
	     const char *destination, struct error *err)
{
	autofree char *url = remote_path_url(source, "/stat", "&follow=true");
	autojson json_t *entry = client_ask(client, "GET", url, NULL, err);
	struct stat st;

	if (!entry)
		return -1;

	bool is_tree = text_equal(text_field(entry, "type"), "directory");
	bool into_directory = stat(destination, &st) == 0 && S_ISDIR(st.st_mode);
	autofree char *name = local_name(source->path, is_tree);
	autofree char *inside = copy_path_inside(name, destination, into_directory);
	const char *path = inside ?: destination;

	if (inside && !into_directory && mkdir(destination, 0777) < 0)
		return error_set(err, errno, "make the directory %s", destination);
	/* A directory that the user named may be reached through a link. */
	if ((inside || !into_directory || !is_tree) && check_place(path, is_tree, err) < 0)
		return -1;
	if (is_tree)
		return fetch_tree(client, args, source, path, err);
	return fetch_file(client, source, path, entry, err);
}
