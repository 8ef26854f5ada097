/* sbx cp, from here into a sandbox. */
#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "tools/cli/client/tree_upload.h"
#include "tools/cli/commands/files/copy.h"
#include "tools/cli/commands/files/tree_filter.h"

static int send_tree(const struct client *client, const struct args *args, const char *source,
		     const struct remote_path *to, struct error *err)
{
	autofree char *url = remote_path_url(to, "/archive", "");

	struct tree_filter filter;

	return tree_filter_open(&filter, args, source, err)
		       ?: tree_upload(client,
				      &(struct tree_source){ source, tree_filter_leaves_out,
							     .context = &filter },
				      &(struct call){ .method = "PUT", .path = url }, err);
}

static int send_file(const struct client *client, int fd, const struct stat *st,
		     const struct remote_path *to, struct error *err)
{
	autofree char *mode = xasprintf("&mode=%04o", st->st_mode & ACCESSPERMS);
	autofree char *url = remote_path_url(to, "/content", S_ISREG(st->st_mode) ? mode : "");
	struct call call = { "PUT", url, .upload_fd = &fd, .counted_as = "sent",
			     .expected_bytes = st->st_size };

	return client_call(client, &call, err);
}

/* Whatever keeps this from being answered will be met again, and reported, by the copy. */
static bool is_directory(const struct client *client, const struct remote_path *remote)
{
	autofree char *url = remote_path_url(remote, "/stat", "&follow=true");
	struct error ignored;
	autojson json_t *entry = client_ask(client, "GET", url, NULL, &ignored);

	return text_equal(text_field(entry, "type"), "directory");
}

int copy_in(const struct client *client, const struct args *args, const char *source,
	    const struct remote_path *destination, struct error *err)
{
	autoclose int fd = open(source, O_RDONLY | O_CLOEXEC);
	struct remote_path to = *destination;
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return error_set(err, errno, "open %s", source);

	autofree char *inside = copy_path_inside(source, to.path, is_directory(client, &to));

	to.path = inside ?: to.path;
	if (S_ISDIR(st.st_mode))
		return send_tree(client, args, source, &to, err);
	return send_file(client, fd, &st, &to, err);
}
