/* The operator's own guest kernels. Only a jailed monitor ever parses one. */
#include <fcntl.h>

#include "api/model/paths.h"
#include "api/routes/pending.h"
#include "api/routes/upload.h"
#include "api/store/pool.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"

struct publication {
	struct job job;
	char name[KERNEL_NAME_MAX + 1];
	int fd;
	struct waiters waiters;
};

static int publish(struct job *job, struct error *err)
{
	struct publication *publication = container_of(job, struct publication, job);
	autoclose int folder = pool_open_folder(PATH_KERNELS, ".", err);

	return folder < 0 ? -1 : pool_publish(publication->fd, folder, publication->name, err);
}

static void on_published(struct job *job, const struct error *failure)
{
	struct publication *publication = container_of(job, struct publication, job);

	waiters_finish(&publication->waiters, failure);
	close_fd(&publication->fd);
	free(publication);
}

static void answer_stored(struct pending *pending)
{
	exchange_answer(pending->exchange, 204, NULL, NULL, 0);
}

static void on_uploaded(struct request *request, int fd)
{
	struct publication *publication = xcalloc(1, sizeof(*publication));

	*publication = (struct publication){ { publish, .done = on_published }, .fd = fd };
	memcpy(publication->name, request->params[0], KERNEL_NAME_MAX);
	waiters_add(&publication->waiters, pending_begin(request, "", answer_stored));
	job_start(&request->daemon->jobs, &publication->job);
}

static bool check_name(struct request *request)
{
	if (is_plain_name(request->params[0]))
		return true;
	answer_error(request->exchange, 400, "a kernel's name must be " PLAIN_NAME_RULE);
	return false;
}

void route_put_kernel(struct request *request)
{
	if (check_name(request))
		upload_begin(request, "a kernel", 1, on_uploaded);
}

static void add_kernel(void *list, const char *name)
{
	if (is_plain_name(name))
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
