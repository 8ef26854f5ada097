/* Images. sbx-image does the work in a child, and the row is added when that is complete. */
#include "api/core/audit.h"
#include "api/core/find.h"
#include "api/core/host/upload.h"
#include "api/core/listing.h"
#include "api/core/quota.h"
#include "api/core/sandboxes/new_row.h"
#include "api/core/upkeep/janitor.h"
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
	static const char *const shown[] = { "kind",	   "digest",	 "env", "user",
					     "workingDir", "entrypoint", "cmd" };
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
	int found = image_rows_find(core->store, row->account, row->name, &replaced, err);
	uint64_t mib = image_row_disk_mib(row), freed = image_row_disk_mib(&replaced);

	row->created_ns = clock_wall_ns();
	if (found < 0 ||
	    quota_admit_disk(core->store, row->account, mib - MIN(mib, freed), err) < 0 ||
	    image_rows_put(core->store, row, err) < 0) {
		image_remove_files(core, row->id);
		return -1;
	}
	if (found)
		image_remove_files(core, replaced.id);
	return 0;
}

static void on_done(struct job *job, const struct error *failure)
{
	autofree struct import *import = container_of(job, struct import, job);
	struct call *call = import->call;
	struct error err;

	call->core->importing--;
	if (failure || keep(call->core, &import->row, &err) < 0) {
		call_fail(call, failure ?: &err);
	} else {
		json_t *image = image_to_json(call->core, &import->row);

		audit_set_subject(call, import->row.id, import->row.name);
		if (call->wants_events)
			call_give_events(
				call, json_pack("[{ss so}]", "type", "imported", "image", image));
		else
			call_give(call, image);
	}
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

/* Takes the source over. */
static void begin(struct call *call, const char *name, struct image_source source)
{
	struct import *import = xcalloc(1, sizeof(*import));

	*import = (struct import){ { work, .done = on_done },
				   call_keep(call),
				   .row.account = call->caller.account.serial,
				   .source = source,
				   .timer = timer_new_repeating(on_timer, import, PROGRESS_MS) };
	random_hex(import->row.id, MACHINE_ID_DIGITS);
	copy_text(import->row.name, name);
	audit_set_subject(call, "", name);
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
static bool has_room(struct call *call)
{
	return call->core->importing + upload_count(call->caller.account.serial) <
		       IMPORTS_AT_ONCE ||
	       call_refuse(call, FAULT_UNAVAILABLE,
			   "%d imports are running already; wait for one to end", IMPORTS_AT_ONCE);
}

static bool find(struct call *call, struct image_row *row)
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
	if (may_change(call, text_field(call->input, "image")) && has_room(call))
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
	if (may_change(call, json_string_value(name)) && has_room(call))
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

	if (find(call, &row))
		call_give(call, image_to_json(call->core, &row));
}

void op_delete_image(struct call *call)
{
	autoimage struct image_row row = { 0 };
	struct error err;

	if (may_change(call, text_field(call->input, "image")) && find(call, &row))
		call_give_outcome(call, image_remove(call->core, row.id, &err), &err);
}
