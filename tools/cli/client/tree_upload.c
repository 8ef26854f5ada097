#include "tools/cli/client/tree_upload.h"

#include <fcntl.h>
#include <pthread.h>

#include "lib/archive/tree_pack.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/printable.h"
#include "tools/cli/io/progress.h"

/* The walk pushes and libcurl pulls, so there is a thread and a pipe between them. */
struct packing {
	const struct tree_source *source;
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

	progress_clear();
	log_line("left out %s, which is a socket, a FIFO or a device", shown);
}

static bool is_left_out(void *context, const char *name, bool is_folder)
{
	const struct tree_source *source = ((struct packing *)context)->source;

	return source->is_left_out && source->is_left_out(source->context, name, is_folder);
}

static void *pack(void *context)
{
	struct packing *packing = context;
	const struct buffer *first = packing->source->first_entries;
	struct tree_pack_options options = { write_to_pipe, warn_of_skipped, packing,
					     .hard_links = true, is_left_out };

	packing->result =
		(first ? write_to_pipe(packing, first->data, first->len, &packing->err) : 0)
			?: tree_pack(packing->source->folder, &options, &packing->err);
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

int tree_upload(const struct client *client, const struct tree_source *source, struct call *call,
		struct error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_set(err, errno, "make a pipe");

	struct packing packing = { source, ends[0], .write_fd = ends[1] };
	int code = pthread_create(&packing.thread, NULL, pack, &packing);

	if (code)
		return error_set(err, code, "start a thread");

	call->counted_as = "sent";
	call->read_body = read_packed;
	call->read_context = &packing;

	int result = client_call(client, call, err);

	call->read_context = NULL;
	close_fd(&packing.read_fd); /* which stops a packer that is not done */
	wait_for_packer(&packing);
	return result;
}
