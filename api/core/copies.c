#include "api/core/copies.h"

#include "api/model/paths.h"
#include "api/store/archive_rows.h"

#define LOOK_AGAIN_MS 100
#define UPLOAD_WAIT_MS 300000
#define FETCHES_AT_ONCE 4

struct provision {
	LIST_ENTRY(provision) link;
	struct core *core;
	json_t *wanted;
	struct waiters waiters;
	struct event *timer;
	uint64_t deadline_ns;
	struct fetch *fetch; /* that it waits for */
	bool has_failed, has_reported;
	struct error failure;
};

struct fetch {
	LIST_ENTRY(fetch) link;
	struct job job;
	struct core *core;
	json_t *item;
	struct archive_row archive;
	struct hold *image;
};

enum progress {
	PROGRESS_FAILED = -1,
	PROGRESS_WAITING,
	PROGRESS_DONE,
};

static LIST_HEAD(, provision) provisions;
static LIST_HEAD(, fetch) fetches;
static unsigned fetch_count;

json_t *copies_want(json_t *wanted, const char *parent, const char *id, unsigned need)
{
	json_t *item = json_pack("{ss ss si}", "parent", parent, "id", id, "need", need);

	json_array_append_new(wanted, item);
	return item;
}

void copies_want_image(json_t *wanted, const struct sandbox_spec *spec, unsigned need)
{
	if (is_machine_id(spec->image_id))
		copies_want(wanted, PATH_IMAGES, spec->image_id, need);
}

void copies_want_volumes(json_t *wanted, const struct sandbox_spec *spec)
{
	json_t *volume;
	size_t i;

	json_array_foreach(spec->volumes, i, volume)
		copies_want(wanted, PATH_VOLUMES, text_field(volume, "id"),
			    flag_or(volume, "readOnly", false) ? COPY_TO_READ : COPY_TO_CHANGE);
}

static const char *name_of(const json_t *item)
{
	return given_text(item, "as") ?: text_field(item, "id");
}

static const char *parent_of(const json_t *item)
{
	return given(item, "as") ? PATH_SNAPSHOTS : text_field(item, "parent");
}

static const char *kind_of(const json_t *item)
{
	const char *parent = text_field(item, "parent");

	return text_equal(parent, PATH_SANDBOXES)   ? "sandbox"
	       : text_equal(parent, PATH_SNAPSHOTS) ? "snapshot"
	       : text_equal(parent, PATH_IMAGES)    ? "image"
						    : "volume";
}

static struct fetch *find_fetch(const char *name)
{
	struct fetch *fetch;

	LIST_FOREACH(fetch, &fetches, link)
		if (text_equal(name_of(fetch->item), name))
			break;
	return fetch;
}

bool copies_are_awaiting(const char *id)
{
	const struct provision *provision;
	json_t *item;
	size_t i;

	LIST_FOREACH(provision, &provisions, link)
		json_array_foreach(provision->wanted, i, item)
			if (text_equal(name_of(item), id))
				return true;
	return find_fetch(id);
}

static int read_manifest(struct fetch *fetch, struct transfer *transfer, struct error *err)
{
	autoborrowed struct store *store = store_borrow(fetch->core->store);

	if (!(transfer->files = manifest_rows_files(store, fetch->archive.manifest, err)) ||
	    !(transfer->objects =
		      manifest_rows_objects(store, fetch->archive.manifest, false, err)))
		return -1;
	for (size_t i = json_array_size(transfer->files); fetch->archive.drops_memory && i--;) {
		const char *name = text_field(json_array_get(transfer->files, i), "name");

		if (text_equal(name, FILE_STATE) || text_after(name, FILE_MEMORY))
			json_array_remove(transfer->files, i);
	}
	return 0;
}

static int do_fetch(struct job *job, struct error *err)
{
	struct fetch *fetch = container_of(job, struct fetch, job);
	struct transfer transfer = { &fetch->core->cluster->bucket, parent_of(fetch->item),
				     name_of(fetch->item), .account = fetch->archive.account };
	int result = read_manifest(fetch, &transfer, err)
			     ?: transfer_fetch(&transfer, text_field(fetch->item, "image"),
					       fetch->archive.uploaded_version, err);

	transfer_end(&transfer);
	return result < 0 ? error_prefix(err, "fetch the %s", kind_of(fetch->item)) : 0;
}

static void on_fetched(struct job *job, const struct error *failure)
{
	autofree struct fetch *fetch = container_of(job, struct fetch, job);
	struct provision *provision;

	if (failure)
		log_line("%s: %s", fetch->archive.id, failure->text);
	LIST_FOREACH(provision, &provisions, link) {
		if (provision->fetch != fetch)
			continue;
		provision->fetch = NULL;
		provision->deadline_ns = clock_deadline(UPLOAD_WAIT_MS);
		provision->has_failed = failure;
		provision->failure = job->err;
		timer_set(provision->timer, 0);
	}
	LIST_REMOVE(fetch, link);
	fetch_count--;
	hold_release(&fetch->image);
	json_decref(fetch->item);
	/* It may have been deleted meanwhile, and takes space. */
	core_wake_within(fetch->core, CHORE_SWEEP, PURGE_SOON_MS);
	core_wake_within(fetch->core, CHORE_PURGE, PURGE_SOON_MS); /* of the older copy */
}

static struct fetch *begin_fetch(struct core *core, const json_t *item,
				 const struct archive_row *archive)
{
	struct fetch *fetch = xcalloc(1, sizeof(*fetch));

	*fetch = (struct fetch){ .job = { do_fetch, .done = on_fetched },
				 core,
				 json_deep_copy(item),
				 *archive,
				 hold_take(core->node, PATH_IMAGES, text_field(item, "image")) };
	LIST_INSERT_HEAD(&fetches, fetch, link);
	fetch_count++;
	job_start(&fetch->job);
	return fetch;
}

static bool is_newest(const struct core *core, const struct archive_row *archive,
		      int64_t version_here)
{
	return version_here == archive->version ||
	       (text_equal(archive->node, core->node_id) && !archive_is_uploaded(archive));
}

bool copies_have_newest(struct core *core, const char *parent, const char *id)
{
	struct archive_row archive;

	return !core->cluster ||
	       (archive_rows_get(core->store, id, &archive, &(struct error){ 0 }) > 0 &&
		is_newest(core, &archive, folder_version(parent, id)));
}

bool copies_are_gone(struct core *core, const char *id)
{
	struct archive_row archive;

	return core->cluster &&
	       archive_rows_get(core->store, id, &archive, &(struct error){ 0 }) > 0 &&
	       archive_is_uploaded(&archive) && !archive.manifest;
}

json_t *copies_in_bucket(struct core *core, const char *id)
{
	struct archive_row archive;

	if (!core->cluster)
		return json_null();
	return json_boolean(archive_rows_get(core->store, id, &archive, &(struct error){ 0 }) > 0 &&
			    archive_is_uploaded(&archive) && archive.manifest);
}

static enum progress claim(struct core *core, const struct archive_row *archive, struct error *err)
{
	if (text_equal(archive->parent, PATH_SANDBOXES) &&
	    !text_equal(archive->node, core->node_id))
		return fault_set(
			err, FAULT_PASSING,
			"the sandbox has moved to another node in the meantime; try again");
	core_wake_within(core, CHORE_UPLOADS, PURGE_SOON_MS);
	return archive_rows_claim(core->store, archive, err);
}

/* For one that is not here as it is now. With no provision, it only looks. */
static enum progress bring(struct core *core, struct provision *provision, const json_t *item,
			   const struct archive_row *archive, struct error *err)
{
	const struct member *holder = core_member(core, archive->node);
	bool is_lost = holder && holder->is_lost;
	unsigned need = number_field(item, "need");

	if (archive->manifest &&
	    (archive_is_uploaded(archive) || (is_lost && need & COPY_LAST_UPLOAD))) {
		if (folder_version(parent_of(item), name_of(item)) == archive->uploaded_version)
			return PROGRESS_DONE;
		if (provision && fetch_count < FETCHES_AT_ONCE)
			provision->fetch = begin_fetch(core, item, archive);
		else if (provision)
			provision->deadline_ns = clock_deadline(UPLOAD_WAIT_MS);
		return PROGRESS_WAITING;
	}
	if (need & COPY_IF_AT_HAND)
		return PROGRESS_DONE;
	if (archive_is_uploaded(archive))
		return fault_set(err, FAULT_CONFLICT,
				 "the %s was only on a node that has been removed; delete it",
				 kind_of(item));
	if (is_lost)
		return fault_set(err, FAULT_CONFLICT,
				 "the bucket lacks the latest state of the %s, and its node %s is "
				 "lost; bring that node back, or have the operator remove it",
				 kind_of(item), holder->name);
	return PROGRESS_WAITING;
}

static enum progress provide_one(struct core *core, struct provision *provision, const json_t *item,
				 struct error *err)
{
	int64_t version_here = folder_version(parent_of(item), name_of(item));
	struct fetch *fetch = find_fetch(name_of(item));
	unsigned need = number_field(item, "need");
	struct archive_row archive;

	if (fetch && provision)
		provision->fetch = fetch;
	if (fetch)
		return PROGRESS_WAITING;
	/* These never change. */
	if (version_here != NO_FOLDER &&
	    (given(item, "as") || text_equal(parent_of(item), PATH_IMAGES)))
		return PROGRESS_DONE;

	int found = archive_rows_get(core->store, text_field(item, "id"), &archive, err);

	if (found < 0)
		return PROGRESS_FAILED;
	/* One that has no row is still being made here. */
	if (!found && version_here == NO_FOLDER && !(need & COPY_IF_AT_HAND))
		return fault_set(err, FAULT_CONFLICT, "the %s was deleted in the meantime",
				 kind_of(item));
	if (!found)
		return PROGRESS_DONE;
	if (given(item, "as") || !is_newest(core, &archive, version_here))
		return bring(core, provision, item, &archive, err);
	return need & COPY_TO_CHANGE ? claim(core, &archive, err) : PROGRESS_DONE;
}

static enum progress provide_all(struct core *core, struct provision *provision, json_t *wanted,
				 struct error *err)
{
	json_t *item;
	size_t i;

	json_array_foreach(wanted, i, item) {
		enum progress progress = given(item, "isDone")
						 ? PROGRESS_DONE
						 : provide_one(core, provision, item, err);

		if (progress != PROGRESS_DONE)
			return progress;
		json_object_set_new(item, "isDone", json_true());
	}
	return PROGRESS_DONE;
}

static enum progress advance(struct provision *provision)
{
	struct error *err = &provision->failure;

	if (provision->has_failed || LIST_EMPTY(&provision->waiters))
		return PROGRESS_FAILED;
	if (provision->core->stopping)
		return fault_set(err, FAULT_UNAVAILABLE, "the daemon is stopping");
	if (!clock_ms_until(provision->deadline_ns))
		return fault_set(err, FAULT_PASSING,
				 "another node has not uploaded what this needs within 5 minutes; "
				 "have the operator check the bucket");
	return provide_all(provision->core, provision, provision->wanted, err);
}

static void on_due(evutil_socket_t fd, short what, void *context)
{
	struct provision *provision = context;
	enum progress progress = advance(provision);

	if (progress == PROGRESS_WAITING) {
		if (!provision->has_reported)
			waiters_progress(&provision->waiters, "fetching what this node lacks");
		provision->has_reported = true;
		if (!provision->fetch)
			timer_set(provision->timer, LOOK_AGAIN_MS);
		return;
	}
	LIST_REMOVE(provision, link);
	waiters_finish(&provision->waiters,
		       progress == PROGRESS_FAILED ? &provision->failure : NULL);
	event_free(provision->timer);
	json_decref(provision->wanted);
	free(provision);
}

bool copies_provide(struct core *core, json_t *wanted, struct waiter *waiter)
{
	if (!core->cluster ||
	    provide_all(core, NULL, wanted, &(struct error){ 0 }) == PROGRESS_DONE)
		return true;

	struct provision *provision = xcalloc(1, sizeof(*provision));

	*provision = (struct provision){ .core = core,
					 json_incref(wanted),
					 .timer = timer_new(on_due, provision),
					 clock_deadline(UPLOAD_WAIT_MS) };
	LIST_INSERT_HEAD(&provisions, provision, link);
	waiters_add(&provision->waiters, waiter);
	timer_set(provision->timer, 0);
	return false;
}

bool copies_provide_for_call(struct call *call, const char *parent, const char *id, unsigned need)
{
	autojson json_t *wanted = json_array();

	if (!call->core->cluster || !is_machine_id(id))
		return true;
	copies_want(wanted, parent, id, need);
	if (!copies_provide(call->core, wanted, call_await(call, "", call_carry_out)))
		return false;
	call->then = NULL;
	return true;
}
