#include "api/image/import.h"

#include <fcntl.h>

#include "api/account/quota.h"
#include "api/image/tool_run.h"
#include "api/model/paths.h"
#include "api/sandbox/template.h"
#include "api/store/pool.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/random.h"
#include "lib/base/text.h"

#define PROGRESS_US 500000

struct import {
	struct job job;
	struct daemon *daemon;
	struct image_row row;
	struct import_source source;
	struct tool_watch watch;
	struct waiters waiters;
	struct event *timer;
};

static int pull(struct import *import, int folder, struct error *err)
{
	struct import_source *source = &import->source;
	autofree char *request = json_dumps(source->pull, JSON_COMPACT);
	char *argv[] = { "sbx-image", "pull", source->plain_http ? "--plain-http" : NULL, NULL };

	if ((source->archive_fd = pool_open_file(folder, ".", O_TMPFILE | O_RDWR, err)) < 0)
		return -1;

	struct tool_run run = {
		import->daemon->setup->image_tool_fd, argv, request, { -1, source->archive_fd, -1 }
	};
	autojson json_t *result = tool_run(&run, &import->watch, err);

	return result ? 0 : -1;
}

static int unpack(struct import *import, int folder, struct error *err)
{
	autoclose int disk = -1, scratch = -1;

	if ((disk = pool_open_file(folder, FILE_DISK, O_RDWR | O_CREAT | O_EXCL, err)) < 0 ||
	    (scratch = pool_open_file(folder, ".", O_TMPFILE | O_RDWR, err)) < 0)
		return -1;

	struct tool_run run = { import->daemon->setup->image_tool_fd,
				(char *[]){ "sbx-image", "unpack", NULL },
				"",
				{ import->source.archive_fd, disk, scratch } };

	if (!(import->row.details = tool_run(&run, &import->watch, err)))
		return -1;
	json_object_set_new(import->row.details, "diskBytes", json_integer(file_size(disk)));
	return pool_sync_folder(folder, err);
}

static int work(struct job *job, struct error *err)
{
	struct import *import = container_of(job, struct import, job);
	autoclose int folder = pool_create_folder(PATH_IMAGES, import->row.id, err);
	int result = folder < 0 || (import->source.pull && pull(import, folder, err) < 0)
			     ? -1
			     : unpack(import, folder, err);

	close_fd(&import->source.archive_fd);
	if (result < 0)
		pool_remove_folder(PATH_IMAGES, import->row.id);
	return result;
}

static void remove_files(struct daemon *daemon, const char *id)
{
	hold_remove_when_free(daemon, PATH_IMAGES, id);
	templates_remove_for_image(daemon, id);
}

static int store(struct import *import, struct error *err)
{
	struct daemon *daemon = import->daemon;
	struct image_row *row = &import->row;
	autoimage struct image_row replaced = { 0 };
	int found = image_rows_find(daemon->db, row->account, row->name, &replaced, err);

	row->created_ns = clock_wall_ns();

	uint64_t mib = image_row_disk_mib(row), freed = image_row_disk_mib(&replaced);

	if (found < 0 ||
	    quota_admit_disk(daemon->db, row->account, mib - MIN(mib, freed), err) < 0 ||
	    image_rows_put(daemon->db, row, err) < 0) {
		remove_files(daemon, row->id);
		return -1;
	}
	if (found)
		remove_files(daemon, replaced.id);
	return 0;
}

static void on_done(struct job *job, const struct error *failure)
{
	struct import *import = container_of(job, struct import, job);
	struct error err;

	if (!failure && store(import, &err) < 0)
		failure = &err;
	import->daemon->importing--;
	waiters_finish(&import->waiters, failure);
	event_free(import->timer);
	close_fd(&import->source.archive_fd);
	json_decref(import->source.pull);
	free(import->watch.progress);
	image_row_free(&import->row);
	free(import);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct import *import = context;
	autofree char *progress = tool_take_progress(&import->watch);

	import->watch.cancelled = import->daemon->stopping || LIST_EMPTY(&import->waiters);
	if (progress)
		waiters_progress(&import->waiters, progress);
}

void import_start(struct daemon *daemon, int64_t account, const char *name,
		  struct import_source source, struct waiter *waiter)
{
	struct import *import = xcalloc(1, sizeof(*import));

	*import = (struct import){ { work, .done = on_done },
				   daemon,
				   .row.account = account,
				   .source = source,
				   .watch.lock = PTHREAD_MUTEX_INITIALIZER };
	random_hex(import->row.id, MACHINE_ID_DIGITS);
	snprintf(import->row.name, sizeof(import->row.name), "%s", name);
	waiters_add(&import->waiters, waiter);
	import->timer = event_new(daemon->base, -1, EV_PERSIST, on_timer, import);
	evtimer_add(import->timer, &(struct timeval){ .tv_usec = PROGRESS_US });
	daemon->importing++;
	job_start(&daemon->jobs, &import->job);
}

int image_remove(struct daemon *daemon, const char *id, struct error *err)
{
	if (image_rows_delete(daemon->db, id, err) < 0)
		return -1;
	remove_files(daemon, id);
	return 0;
}

int image_find(struct daemon *daemon, int64_t account, const char *name, struct image_row *row,
	       struct error *err)
{
	if (!text_equal(name, BASE_IMAGE))
		return image_rows_find(daemon->db, account, name, row, err);
	*row = (struct image_row){ BASE_IMAGE, account, BASE_IMAGE,
				   .details = json_pack(
					   "{ss sI}", "kind", "builtin", "diskBytes",
					   (json_int_t)daemon->setup->kit.base_image_bytes) };
	return 1;
}
