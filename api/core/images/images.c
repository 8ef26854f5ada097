/* Images. sbx-image does the work in a child, and the row is added when that is complete. */
#include "api/core/images/images.h"

#include "api/core/audit.h"
#include "api/core/find.h"
#include "api/core/host/upload.h"
#include "api/core/listing.h"
#include "api/core/quota.h"
#include "api/core/sandboxes/new_row.h"
#include "api/core/upkeep/janitor.h"
#include "api/model/paths.h"
#include "api/model/schema.h"
#include "api/node/node.h"
#include "api/store/image_rows.h"

#define ARCHIVE_GIB_MAX 64
#define PROGRESS_MS 500

struct import {
	struct job job;
	struct call *call;
	struct image_row row;
	struct image_source source;
	struct program_watch watch;
	struct event *timer;
};

static json_t *image_to_json(void *core, const void *image)
{
	static const char *const shown[] = { "kind",	   "digest", "env",   "user", "workingDir",
					     "entrypoint", "cmd",    "start", "ready" };
	const struct image_row *row = image;
	json_t *object = json_pack("{ss sI so}", "name", row->name, "diskMib",
				   (json_int_t)image_row_disk_mib(row), "createdAt",
				   json_from_time(row->created_ns));

	for (size_t i = 0; i < ARRAY_SIZE(shown); i++)
		json_object_set(object, shown[i],
				json_object_get(row->details, shown[i]) ?: json_null());
	return object;
}

static int work(struct job *job, struct error *err)
{
	struct import *import = container_of(job, struct import, job);

	import->row.details = image_make(import->call->core->node, import->row.id, &import->source,
					 &import->watch, err);
	return import->row.details ? 0 : -1;
}

static int keep(struct core *core, struct image_row *row, struct error *err)
{
	autoimage struct image_row replaced = { 0 };
	int found =
		store_lock_account(core->store, row->account, err)
			?: image_rows_find(core->store, row->account, row->name, &replaced, err);
	uint64_t mib = image_row_disk_mib(row), freed = image_row_disk_mib(&replaced);

	row->created_ns = clock_wall_ns();
	if (found < 0 ||
	    quota_admit_disk(core->store, row->account, mib - MIN(mib, freed), err) < 0 ||
	    image_rows_put(core->store, row, err) < 0) {
		/* Its row may be there after all, and then the files are needed. */
		if (err->code != FAULT_PASSING)
			image_remove_files(core, row->id);
		else
			folder_set_version(PATH_IMAGES, row->id, 0);
		return -1;
	}
	/* By this the sweep knows that it is no longer being made. */
	if (core->cluster)
		folder_set_version(PATH_IMAGES, row->id, 0);
	core_wake(core, CHORE_UPLOADS);
	if (found)
		image_remove_files(core, replaced.id);
	return 0;
}

/* Of a name that comes twice, the last counts. */
static void add_settings(const json_t *input, json_t *details)
{
	json_t *env = given(input, "env");

	if (env && !json_is_array(given(details, "env")))
		json_object_set_new(details, "env", json_array());
	if (env)
		(json_is_array(env) ? json_array_extend : json_array_append)(given(details, "env"),
									     env);
	if (!given(input, "start"))
		return;
	json_object_set_new(details, "start",
			    json_from_text(text_or_null(text_field(input, "start"))));
	json_object_set_new(details, "ready",
			    json_from_text(text_or_null(text_field(input, "ready"))));
}

void image_keep(struct call *call, struct image_row *row)
{
	struct error err;

	add_settings(call->input, row->details);
	if (keep(call->core, row, &err) < 0) {
		call_fail(call, &err);
		return;
	}

	json_t *image = image_to_json(call->core, row);

	audit_set_subject(call, row->id, row->name);
	if (call->wants_events)
		call_give_events(call, json_pack("[{ss so}]", "type", "imported", "image", image));
	else
		call_give(call, image);
}

static void on_done(struct job *job, const struct error *failure)
{
	autofree struct import *import = container_of(job, struct import, job);
	struct call *call = import->call;

	call->core->importing--;
	if (failure)
		call_fail(call, failure);
	else
		image_keep(call, &import->row);
	event_free(import->timer);
	close_fd(&import->source.archive_fd);
	json_decref(import->source.pull);
	free(import->watch.progress);
	image_row_free(&import->row);
	call_release(call);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct import *import = context;
	autofree char *progress = atomic_exchange(&import->watch.progress, NULL);

	import->watch.cancelled = import->call->is_answered;
	if (progress)
		call_progress(import->call, progress);
}

struct image_row image_new_row(struct call *call, const char *name)
{
	struct image_row row = { .account = call->caller.account.serial };

	random_hex(row.id, MACHINE_ID_DIGITS);
	copy_text(row.name, name);
	audit_set_subject(call, "", name);
	return row;
}

/* Takes the source over. */
static void begin(struct call *call, const char *name, struct image_source source)
{
	struct import *import = xcalloc(1, sizeof(*import));

	*import = (struct import){ { work, .done = on_done },
				   call_keep(call),
				   image_new_row(call, name),
				   .source = source,
				   .timer = timer_new_repeating(on_timer, import, PROGRESS_MS) };
	call->core->importing++;
	job_start(&import->job);
}

/* These answer if they give false. */
static bool may_change(struct call *call, const char *name)
{
	return !text_equal(name, BASE_IMAGE) ||
	       call_refuse(call, FAULT_CONFLICT,
			   "the image base is built in, and cannot be replaced or deleted");
}

/* Only its own uploads count, so that slow ones keep no other account out. */
bool image_has_room(struct call *call)
{
	return call->core->importing + upload_count(call->caller.account.serial) <
		       IMPORTS_AT_ONCE ||
	       call_refuse(call, FAULT_UNAVAILABLE,
			   "%d imports are running already; wait for one to end", IMPORTS_AT_ONCE);
}

bool image_admit(struct call *call, const char *name)
{
	if (!*text_field(call->input, "start") != !*text_field(call->input, "ready"))
		return call_refuse_field(
			call, "start",
			"and \"ready\" go together: one starts a server, and the other "
			"succeeds once that is ready");
	return may_change(call, name) && image_has_room(call);
}

bool image_find_named(struct call *call, struct image_row *row)
{
	const char *name = text_field(call->input, "image");
	struct error err;
	int found = image_find(call->core, call->caller.account.serial, name, row, &err);

	audit_set_subject(call, row->id, row->name);
	return call_found(call, found, "image", name, &err);
}

static void on_uploaded(struct call *call, int fd)
{
	begin(call, text_field(call->input, "image"), (struct image_source){ .archive_fd = fd });
}

void op_import_image(struct call *call)
{
	if (image_admit(call, text_field(call->input, "image")))
		upload_begin(call, "an image's archive", ARCHIVE_GIB_MAX, on_uploaded);
}

void op_pull_image(struct call *call)
{
	json_t *name = given(call->input, "name") ?: given(call->input, "reference");
	json_t *fields = given(operation_schema(call->operation), "properties");
	struct error err;

	if (schema_check(given(fields, "name"), name, &err) < 0) {
		call_refuse_field(call, "reference",
				  "is no name for an image, so give a \"name\" too");
		return;
	}
	if (image_admit(call, json_string_value(name)))
		begin(call, json_string_value(name),
		      (struct image_source){
			      -1,
			      json_pack("{ss ss* ss* so sb}", "reference",
					text_field(call->input, "reference"), "username",
					given_text(call->input, "username"), "password",
					given_text(call->input, "password"), "rules",
					core_destination_rules(call->core), "byOperator",
					call->caller.account.is_operator),
			      flag_or(call->input, "plainHttp", false) });
}

void op_list_images(struct call *call)
{
	struct page page = page_of(call, image_to_json);
	struct error err;

	page_give(call, "images", &page,
		  image_rows_list(call->core->store, call->caller.account.serial, &page, &err),
		  &err);
}

void op_get_image(struct call *call)
{
	autoimage struct image_row row = { 0 };

	if (image_find_named(call, &row))
		call_give(call, image_to_json(call->core, &row));
}

void op_delete_image(struct call *call)
{
	autoimage struct image_row row = { 0 };
	struct error err;

	if (may_change(call, text_field(call->input, "image")) && image_find_named(call, &row))
		call_give_outcome(call, image_remove(call->core, row.id, &err), &err);
}
