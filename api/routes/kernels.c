/* The operator's own guest kernels. Only a jailed monitor ever parses one. */
#include <fcntl.h>

#include "api/routes/router.h"
#include "api/store/paths.h"
#include "api/store/pool.h"
#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/fdio.h"

#define KERNEL_SIZE_MAX GIB

struct upload {
	struct job job;
	struct daemon *daemon;
	struct exchange *exchange; /* NULL once the client has gone */
	char name[HTTP_PARAM_SIZE];
	int folder, fd;
	uint64_t size;
	bool publishing;
};

static void free_upload(struct upload *upload)
{
	close_fd(&upload->folder);
	close_fd(&upload->fd);
	free(upload);
}

static int publish(struct job *job, struct error *err)
{
	struct upload *upload = container_of(job, struct upload, job);

	return pool_publish(upload->fd, upload->folder, upload->name, err);
}

static void on_published(struct job *job, const struct error *failure)
{
	struct upload *upload = container_of(job, struct upload, job);

	if (upload->exchange && failure)
		answer_start_failure(upload->exchange, failure);
	else if (upload->exchange)
		exchange_answer(upload->exchange, 204, NULL, NULL, 0);
	free_upload(upload);
}

static void on_body(struct exchange *exchange, bool complete)
{
	struct upload *upload = exchange->context;
	struct buffer *body = &exchange->request.body;

	upload->size += body->len;
	if (upload->size > KERNEL_SIZE_MAX) {
		answer_error(exchange, 413,
			     "a kernel has at most 1 GiB; strip its debug information");
	} else if (write_full(upload->fd, body->data, body->len) < 0) {
		answer_error(exchange, 503, "store the kernel: %m");
	} else {
		buffer_consume(body, body->len);
		upload->publishing = complete;
		if (complete)
			job_start(&upload->daemon->jobs, &upload->job);
		return;
	}
	free_upload(upload);
}

static void on_abandoned(struct exchange *exchange)
{
	struct upload *upload = exchange->context;

	upload->exchange = NULL;
	if (!upload->publishing)
		free_upload(upload);
}

static bool check_name(struct request *request)
{
	if (is_kernel_name(request->params[0]))
		return true;
	answer_error(request->exchange, 400,
		     "a kernel's name is up to 63 letters, digits, '-', '_' and '.', from a letter "
		     "or a digit");
	return false;
}

void route_put_kernel(struct request *request)
{
	static const struct exchange_ops ops = { on_body, .on_abandoned = on_abandoned };
	struct error err;

	if (!check_name(request))
		return;

	struct upload *upload = xcalloc(1, sizeof(*upload));

	*upload = (struct upload){
		{ publish, .done = on_published }, request->daemon, request->exchange, .fd = -1
	};
	memcpy(upload->name, request->params[0], sizeof(upload->name));
	if ((upload->folder = pool_open_folder(PATH_KERNELS, ".", &err)) < 0 ||
	    (upload->fd = pool_open_file(upload->folder, ".", O_TMPFILE | O_RDWR, &err)) < 0) {
		answer_start_failure(request->exchange, &err);
		free_upload(upload);
		return;
	}
	request->exchange->ops = &ops;
	request->exchange->context = upload;
	exchange_allow_slow_body(request->exchange);
}

static void add_kernel(void *list, const char *name)
{
	if (is_kernel_name(name))
		json_array_append_new(list, json_pack("{ss}", "name", name));
}

void route_list_kernels(struct request *request)
{
	json_t *list = json_array();

	pool_list(PATH_KERNELS, add_kernel, list);
	answer_json(request->exchange, 200, json_pack("{so}", "kernels", list));
}

void route_delete_kernel(struct request *request)
{
	autofree char *path = xasprintf(PATH_KERNELS "/%s", request->params[0]);

	if (!check_name(request))
		return;
	if (unlink(path) == 0)
		exchange_answer(request->exchange, 204, NULL, NULL, 0);
	else
		answer_error(request->exchange, errno == ENOENT ? 404 : 500,
			     "remove the kernel %s: %m", request->params[0]);
}
