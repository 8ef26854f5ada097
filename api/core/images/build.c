/*
 * Building an image from a Dockerfile, in a sandbox that lasts for the request. That has a copy of
 * the account's cache as a volume, which takes the cache's place unless the build is broken off. So
 * builds never wait for each other, and none leaves a damaged cache.
 */
#include "api/core/copies.h"
#include "api/core/host/upload.h"
#include "api/core/images/builder.h"
#include "api/core/images/images.h"
#include "api/core/lifecycle/sandbox.h"
#include "api/core/quota.h"
#include "api/core/sandboxes/creation.h"
#include "api/core/sandboxes/disk_review.h"
#include "api/core/sandboxes/new_row.h"
#include "api/core/sandboxes/volume_choice.h"
#include "api/core/upkeep/janitor.h"
#include "api/model/paths.h"
#include "api/store/sandbox_rows.h"
#include "api/store/volume_rows.h"
#include "lib/base/fdio.h"

#define BUILDER_IMAGE "sandboxer/builder"
#define CONTEXT_GIB_MAX 8
#define CACHE_MIB_DEFAULT 16384
#define CACHE_MIB_STEP 128
#define MEMORY_MIB_DEFAULT 2048
#define TIMEOUT_MS_DEFAULT 3600000
#define LOG_MS 100

/* One of the account's images that the cache lacks. */
struct parent {
	struct disk_review review;
	json_t *settings;
};

struct build {
	struct job job;
	struct waiter for_sandbox;
	struct call *call;
	struct event *timer;
	int context_fd;
	struct volume_row cache;
	struct hold *cache_folder, *earlier_cache;
	struct sandbox_row sandbox;
	bool has_sandbox;
	struct builder builder;
	json_t *own; /* as builder_build takes it */
	struct parent *parents;
	size_t parent_count;
	struct image_row image;
};

static struct build *build_of(struct job *job)
{
	return container_of(job, struct build, job);
}

static void delete_sandbox(struct build *build)
{
	autorow struct sandbox_row row = { 0 };
	struct core *core = build->call->core;
	struct error ignored;

	if (build->has_sandbox &&
	    sandbox_rows_get(core->store, build->sandbox.id, &row, &ignored) > 0)
		sandbox_delete(core, &row, &ignored);
	build->has_sandbox = false;
}

static int replace_cache(struct build *build, struct error *err)
{
	struct core *core = build->call->core;
	struct volume_row current;
	int found = volume_rows_find_cache(core->store, build->cache.account, &current, err);

	build->cache.created_ns = clock_wall_ns();
	if (found < 0 || (found && volume_remove(core, current.id, err) < 0))
		return -1;
	core_wake(core, CHORE_JANITOR); /* the account may keep none */
	return quota_admit_disk(core->store, build->cache.account, build->cache.size_mib, err)
		       ?: volume_rows_insert(core->store, &build->cache, err);
}

/* failure is NULL if the image's files are complete. */
static void finish(struct build *build, const struct error *failure)
{
	struct call *call = build->call;
	struct error err;

	build_log_send(&build->builder.log, call, true);
	delete_sandbox(build);
	if (failure)
		call_fail(call, failure);
	else if (call->is_answered)
		image_remove_files(call->core, build->image.id);
	else
		image_keep(call, &build->image);
	build->cache_folder->doomed = !build->builder.has_exited ||
				      call->caller.account.zero_retention ||
				      (replace_cache(build, &err) < 0 && err.code != FAULT_PASSING);
	hold_release(&build->cache_folder);
	hold_release(&build->earlier_cache);
	for (size_t i = 0; i < build->parent_count; i++) {
		disk_review_close(&build->parents[i].review);
		json_decref(build->parents[i].settings);
	}
	free(build->parents);
	json_decref(build->own);
	json_decref(build->builder.names);
	json_decref(build->builder.cached);
	free(build->builder.watch.progress);
	build_log_free(&build->builder.log);
	image_row_free(&build->image);
	sandbox_row_free(&build->sandbox);
	close_fd(&build->context_fd);
	event_free(build->timer);
	call_release(call);
	free(build);
}

static void start_job(struct build *build, int (*work)(struct job *job, struct error *err),
		      void (*done)(struct job *job, const struct error *failure))
{
	build->job = (struct job){ work, .done = done };
	job_start(&build->job);
}

static int do_build(struct job *job, struct error *err)
{
	struct build *build = build_of(job);
	struct builder *builder = &build->builder;

	for (struct parent *each = build->parents; each < build->parents + build->parent_count;
	     each++) {
		struct disk_review *review = &each->review;
		autoclose int archive =
			errand_archive(&review->errand, &review->search, each->settings, err);

		if (archive < 0 || builder_send_image(builder, review->search.id, archive, err) < 0)
			return error_prefix(err, "hand one of the account's images to the builder");
	}

	struct image_source source = {
		.archive_fd = builder_build(builder, build->own, build->cache.size_mib * MIB, err)
	};

	if (source.archive_fd >= 0)
		build->image.details = image_make(build->call->core->node, build->image.id, &source,
						  &builder->watch, err);
	return build->image.details ? 0 : -1;
}

static void on_built(struct job *job, const struct error *failure)
{
	finish(build_of(job), failure);
}

/* As in Docker, a name with no tag has the tag "latest". */
static int find_own_image(struct build *build, const char *name, struct image_row *row,
			  struct error *err)
{
	const char *tag = strchr(strrchr(name, '/') ?: name, ':');
	autofree char *other =
		!tag ? xasprintf("%s:latest", name)
		     : xstrndup(name,
				text_equal(tag, ":latest") ? (size_t)(tag - name) : strlen(name));
	struct core *core = build->call->core;

	return image_find(core, build->image.account, name, row, err)
		       ?: image_find(core, build->image.account, other, row, err);
}

static int add_own_image(struct build *build, const char *name, struct error *err)
{
	autoimage struct image_row row = { 0 };
	/* No image can be given a name with a digest. */
	int found = text_is_name(name, IMAGE_NAME_SIZE - 1, "._/:-")
			    ? find_own_image(build, name, &row, err)
			    : 0;

	if (found <= 0)
		return found;
	json_array_append_new(build->own, json_pack("[ss]", name, row.id));
	if (json_object_get(build->builder.cached, row.id))
		return 0;

	struct parent *parent = &build->parents[build->parent_count++];

	json_object_set_new(build->builder.cached, row.id, json_true());
	parent->settings = image_settings(row.details);
	disk_review_open(&parent->review, build->call, PATH_IMAGES, row.id);
	return 0;
}

static void on_parents_here(struct waiter *waiter, const struct error *failure)
{
	struct build *build = container_of(waiter, struct build, for_sandbox);

	if (failure) {
		finish(build, failure);
		return;
	}
	if (build->parent_count)
		call_progress(
			build->call,
			"handing the account's images to the builder; this happens once for each");
	start_job(build, do_build, on_built);
}

static void on_prepared(struct job *job, const struct error *failure)
{
	struct build *build = build_of(job);
	const char *name;
	struct error err;
	json_t *unused;

	build->parents = xcalloc(json_object_size(build->builder.names) + 1, sizeof(struct parent));
	json_object_foreach(build->builder.names, name, unused)
		if (!failure && add_own_image(build, name, &err) < 0)
			failure = &err;
	if (failure) {
		finish(build, failure);
		return;
	}
	autojson json_t *wanted = json_array();

	for (size_t i = 0; i < build->parent_count; i++)
		if (is_machine_id(build->parents[i].review.search.id))
			copies_want(wanted, PATH_IMAGES, build->parents[i].review.search.id,
				    COPY_TO_READ);
	build->for_sandbox.on_done = on_parents_here;
	if (copies_provide(build->call->core, wanted, &build->for_sandbox))
		on_parents_here(&build->for_sandbox, NULL);
}

static int do_prepare(struct job *job, struct error *err)
{
	struct build *build = build_of(job);
	int result = builder_prepare(&build->builder, build->context_fd, err);

	close_fd(&build->context_fd);
	return result;
}

static void on_sandbox_progress(struct waiter *waiter, const char *message)
{
	call_progress(container_of(waiter, struct build, for_sandbox)->call, message);
}

static void on_sandbox_up(struct waiter *waiter, const struct error *failure)
{
	struct build *build = container_of(waiter, struct build, for_sandbox);

	build->has_sandbox = !failure;
	build->builder.deadline_ns =
		clock_deadline(number_or(build->call->input, "timeoutMs", TIMEOUT_MS_DEFAULT));
	if (failure) {
		finish(build, failure);
		return;
	}

	close_fd(&(int){ sandbox_take_connection(build->call->core, build->sandbox.id) });

	start_job(build, do_prepare, on_prepared);
}

static int do_copy_cache(struct job *job, struct error *err)
{
	struct build *build = build_of(job);

	return volume_make(build->call->core->node, build->cache.id,
			   build->earlier_cache ? build->earlier_cache->name : NULL,
			   build->cache.size_mib, err);
}

/* It answers if it gives false. */
static bool read_builder_row(struct call *call, uint64_t context_bytes, struct sandbox_row *row)
{
	autojson json_t *options = json_pick(
		call->input, (const char *const[]){ "cpus", "network", "allow", "deny", NULL });
	autoimage struct image_row image = { 0 };
	struct error err;
	int found =
		image_find(call->core, call->caller.account.serial, BUILDER_IMAGE, &image, &err);

	if (found <= 0)
		return found ? call_fail(call, &err)
			     : call_refuse(call, FAULT_CONFLICT,
					   "this account has no image \"" BUILDER_IMAGE
					   "\", which builds the others; 'sbx image build builder' "
					   "makes it");
	json_object_update_new(
		options,
		json_pack("{ss sI sb sb}", "image", BUILDER_IMAGE, "memoryMib",
			  (json_int_t)number_or(call->input, "memoryMib", MEMORY_MIB_DEFAULT),
			  "noEnv", true, "snapshots", false));
	/* Few sizes, since each has a template. */
	if (context_bytes > GIB)
		json_object_set_new(options, "diskMib",
				    json_integer(2 * CONTEXT_GIB_MAX * GIB / MIB));
	return new_row_read(call, options, row);
}

static void on_cache_copied(struct job *job, const struct error *failure)
{
	static const struct error answered = { FAULT_CONFLICT, "the build was broken off" };
	struct build *build = build_of(job);
	struct call *call = build->call;

	hold_release(&build->earlier_cache);
	if (failure || call->is_answered || call->core->stopping ||
	    !read_builder_row(call, file_size(build->context_fd), &build->sandbox)) {
		finish(build, failure ?: &answered);
		return;
	}
	build->sandbox.ephemeral = build->has_sandbox = true;
	volume_choice_set(&build->sandbox.spec, &build->cache, BUILDER_CACHE_FOLDER, false);
	if (!creation_start(call, &build->sandbox, 1, NULL, &build->for_sandbox))
		finish(build, &answered);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct build *build = context;
	autofree char *progress = atomic_exchange(&build->builder.watch.progress, NULL);
	struct call *call = build->call;

	build_log_send(&build->builder.log, call, false);
	if (progress)
		call_progress(call, progress);
	build->builder.watch.cancelled = call->is_answered || call->core->stopping;
	if (build->builder.watch.cancelled)
		delete_sandbox(build);
}

/* Gives whether there is one to copy, or -1. */
static int plan_cache(struct call *call, struct volume_row *earlier, uint64_t *size_mib,
		      struct error *err)
{
	int64_t account = call->caller.account.serial;
	int found = volume_rows_find_cache(call->core->store, account, earlier, err);
	uint64_t had_mib = found > 0 ? earlier->size_mib : 0;

	*size_mib = MAX(had_mib,
			ALIGN_UP(number_or(call->input, "diskMib", had_mib ?: CACHE_MIB_DEFAULT),
				 CACHE_MIB_STEP));
	if (found >= 0 &&
	    quota_admit_disk(call->core->store, account, *size_mib - had_mib, err) < 0)
		return error_prefix(err, "the build's layers, whose room is \"diskMib\"");
	return found;
}

static void on_uploaded(struct call *call, int fd)
{
	struct volume_row earlier, cache = { .account = call->caller.account.serial };
	struct node *node = call->core->node;
	struct error err;
	int has_earlier = plan_cache(call, &earlier, &cache.size_mib, &err);

	if (has_earlier < 0) {
		close(fd);
		call_fail(call, &err);
		return;
	}

	struct build *build = xcalloc(1, sizeof(*build));

	/* It is never uploaded, so on another node the build goes without. */
	has_earlier = has_earlier && copies_have_newest(call->core, PATH_VOLUMES, earlier.id);

	random_hex(cache.id, MACHINE_ID_DIGITS);
	*build = (struct build){
		.for_sandbox = { on_sandbox_progress, .on_done = on_sandbox_up },
		call_keep(call),
		timer_new_repeating(on_timer, build, LOG_MS),
		fd,
		cache,
		hold_take(node, PATH_VOLUMES, cache.id),
		has_earlier ? hold_take(node, PATH_VOLUMES, earlier.id) : NULL,
		.builder = { build->sandbox.id, call->input, .log.lock = PTHREAD_MUTEX_INITIALIZER,
			     .names = json_object(), json_object() },
		json_array(),
		.image = image_new_row(call, text_field(call->input, "image")),
	};
	start_job(build, do_copy_cache, on_cache_copied);
}

/* What can be refused is, before the context is sent. */
void op_build_image(struct call *call)
{
	autorow struct sandbox_row row = { 0 };
	struct volume_row earlier;
	uint64_t cache_mib;
	struct error err;

	if (!image_admit(call, text_field(call->input, "image")) ||
	    !read_builder_row(call, 0, &row))
		return;
	if (plan_cache(call, &earlier, &cache_mib, &err) < 0)
		call_fail(call, &err);
	else
		upload_begin(call, "a build's context", CONTEXT_GIB_MAX, on_uploaded);
}
