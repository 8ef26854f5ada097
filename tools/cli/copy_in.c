/* sbx cp, from here into a sandbox. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/fdio.h"
#include "lib/log.h"
#include "lib/printable.h"
#include "lib/text.h"
#include "lib/tree_pack.h"
#include "tools/cli/copy.h"

/* The walk pushes and libcurl pulls, so there is a thread and a pipe between them. */
struct packing {
	const char *source;
	int read_fd, write_fd;
	pthread_t thread;
	bool joined;
	int result;
	struct error err;
};

static int write_to_pipe(void *context, const char *data, size_t len, struct error *err)
{
	if (write_full(((struct packing *)context)->write_fd, data, len) < 0)
		return error_set(err, errno, "send the archive");
	return 0;
}

static void warn_of_skipped(const char *name)
{
	autofree char *shown = printable_text(name);

	log_line("left out %s, which is a socket, a FIFO or a device", shown);
}

static void *pack(void *context)
{
	struct packing *packing = context;
	struct tree_pack_options options = { write_to_pipe, warn_of_skipped, packing,
					     .hard_links = true };

	packing->result = tree_pack(packing->source, &options, &packing->err);
	close_fd(&packing->write_fd);
	return NULL;
}

static void wait_for_packer(struct packing *packing)
{
	if (!packing->joined)
		pthread_join(packing->thread, NULL);
	packing->joined = true;
}

static ssize_t read_packed(void *context, char *data, size_t size, struct error *err)
{
	struct packing *packing = context;
	ssize_t len = client_read(packing->read_fd, data, size);

	if (len)
		return len > 0 ? len : error_set(err, errno, "send the archive");
	wait_for_packer(packing);
	if (packing->result < 0)
		*err = packing->err;
	return packing->result;
}

static int send_tree(const struct client *client, const char *source, const struct remote_path *to,
		     struct error *err)
{
	autofree char *url = remote_path_url(to, "/archive", "");
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_set(err, errno, "make a pipe");

	struct packing packing = { source, ends[0], .write_fd = ends[1] };
	struct call call = { "PUT", url, .read_body = read_packed, .context = &packing };
	int code = pthread_create(&packing.thread, NULL, pack, &packing);

	if (code)
		return error_set(err, code, "start a thread");

	int result = client_call(client, &call, err);

	close_fd(&packing.read_fd); /* which stops a packer that is not done */
	wait_for_packer(&packing);
	return result;
}

static int send_file(const struct client *client, int fd, const struct stat *st,
		     const struct remote_path *to, struct error *err)
{
	autofree char *mode = xasprintf("&mode=%04o", st->st_mode & ACCESSPERMS);
	autofree char *url = remote_path_url(to, "/content", S_ISREG(st->st_mode) ? mode : "");
	struct call call = { "PUT", url, .upload_fd = &fd };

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

int copy_in(const struct client *client, const char *source, const struct remote_path *destination,
	    struct error *err)
{
	autoclose int fd = open(source, O_RDONLY | O_CLOEXEC);
	struct remote_path to = *destination;
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return error_set(err, errno, "open %s", source);

	autofree char *inside = copy_path_inside(source, to.path, is_directory(client, &to));

	to.path = inside ?: to.path;
	if (S_ISDIR(st.st_mode))
		return send_tree(client, source, &to, err);
	return send_file(client, fd, &st, &to, err);
}
