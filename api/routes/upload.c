#include "api/routes/upload.h"

#include <fcntl.h>
#include <sys/queue.h>

#include "api/account/quota.h"
#include "api/model/paths.h"
#include "api/store/pool.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

#define ROOM_CHECK_BYTES (8 * MIB)

struct upload {
	LIST_ENTRY(upload) link;
	struct request request;
	const char *what;
	unsigned max_gib;
	upload_handler *on_complete;
	int fd;
	uint64_t size;
};

static LIST_HEAD(, upload) uploads;

/* All that its account is sending counts towards the quota. */
static int require_room(const struct upload *upload, uint64_t bytes_to_come, struct error *err)
{
	const struct request *request = &upload->request;
	const struct upload *each;
	uint64_t bytes = bytes_to_come;

	LIST_FOREACH(each, &uploads, link)
		bytes += each->request.account == request->account ? each->size : 0;
	return pool_require_room(err)
		       ?: quota_admit_disk(request->daemon->db, request->account, bytes / MIB, err);
}

unsigned upload_count(int64_t account)
{
	const struct upload *each;
	unsigned count = 0;

	LIST_FOREACH(each, &uploads, link)
		count += each->request.account == account;
	return count;
}

static void free_upload(struct upload *upload)
{
	LIST_REMOVE(upload, link);
	close_fd(&upload->fd);
	free(upload);
}

static int store(struct upload *upload, struct buffer *body, struct error *err)
{
	uint64_t before = upload->size;

	upload->size += body->len;
	if (upload->size / ROOM_CHECK_BYTES != before / ROOM_CHECK_BYTES &&
	    require_room(upload, 0, err) < 0)
		return -1;
	if (write_full(upload->fd, body->data, body->len) < 0)
		return error_set(err, errno, "store %s", upload->what);
	buffer_consume(body, body->len);
	return 0;
}

static bool refuse_if_too_large(struct upload *upload, uint64_t size)
{
	if (size <= upload->max_gib * GIB)
		return false;
	answer_error(upload->request.exchange, 413, "%s has at most %u GiB; make it smaller",
		     upload->what, upload->max_gib);
	free_upload(upload);
	return true;
}

static void on_body(struct exchange *exchange, bool complete)
{
	struct upload *upload = exchange->context;
	struct error err;

	if (refuse_if_too_large(upload, upload->size + exchange->request.body.len))
		return;
	if (store(upload, &exchange->request.body, &err) < 0)
		answer_failure(exchange, &err);
	else if (complete)
		upload->on_complete(&upload->request, take_fd(&upload->fd));
	else
		return;
	free_upload(upload);
}

static void on_abandoned(struct exchange *exchange)
{
	free_upload(exchange->context);
}

void upload_begin(const struct request *request, const char *what, unsigned max_gib,
		  upload_handler *on_complete)
{
	static const struct exchange_ops ops = { on_body, .on_abandoned = on_abandoned };
	struct exchange *exchange = request->exchange;
	struct upload *upload = xcalloc(1, sizeof(*upload));
	struct error err;

	*upload = (struct upload){ .request = *request, what, max_gib, on_complete, .fd = -1 };
	LIST_INSERT_HEAD(&uploads, upload, link);
	upload->request.query = upload->request.body = NULL;
	if (refuse_if_too_large(upload, exchange->request.llhttp.content_length))
		return;
	if (require_room(upload, exchange->request.llhttp.content_length, &err) < 0 ||
	    (upload->fd = pool_open_file(AT_FDCWD, PATH_KERNELS, O_TMPFILE | O_RDWR, &err)) < 0) {
		answer_failure(exchange, &err);
		free_upload(upload);
		return;
	}
	exchange->ops = &ops;
	exchange->context = upload;
	exchange_allow_slow_body(exchange);
}
