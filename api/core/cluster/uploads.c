#include "api/core/cluster/uploads.h"

#include "api/core/lifecycle/life.h"
#include "api/core/upkeep/upgrade.h"
#include "api/model/paths.h"
#include "api/store/archive_rows.h"
#include "api/store/sandbox_rows.h"

#define UPLOADS_AT_ONCE 4
#define AFTER_FAILURE_MS 3000
#define LOOK_AGAIN_MS 5000

struct upload {
	LIST_ENTRY(upload) link;
	struct job job;
	struct core *core;
	struct archive_row archive;
	struct event *rest; /* after a failure, during which it keeps its place */
	struct transfer transfer;
	int64_t manifest;
};

static LIST_HEAD(, upload) uploads;
static unsigned running;

bool uploads_volume_is_used(struct core *core, const char *id, bool only_for_writing)
{
	const struct sandbox *sandbox;
	json_t *volume;
	size_t i;

	TAILQ_FOREACH(sandbox, &core->sandboxes, link)
		json_array_foreach(sandbox->row.spec.volumes, i, volume)
			if (text_equal(text_field(volume, "id"), id) &&
			    !(only_for_writing && flag_or(volume, "readOnly", false)))
				return true;
	return false;
}

static int announce(struct upload *upload, struct error *err)
{
	autoborrowed struct store *store = store_borrow(upload->core->store);
	struct transfer *transfer = &upload->transfer;

	upload->manifest = manifest_rows_begin(store, &upload->archive, transfer->files, err);
	if (upload->manifest < 0)
		return -1;
	transfer->objects = manifest_rows_objects(store, upload->manifest, true, err);
	return transfer->objects ? 0 : -1;
}

static int is_still_wanted(struct transfer *transfer, struct error *err)
{
	struct upload *upload = container_of(transfer, struct upload, transfer);
	autoborrowed struct store *store = store_borrow(upload->core->store);

	return manifest_rows_go_on(store, upload->manifest, err);
}

static int conclude(struct upload *upload, int result, struct error *err)
{
	autoborrowed struct store *store = store_borrow(upload->core->store);

	manifest_rows_stop_sending(store, upload->manifest, &(struct error){ 0 });
	return result > 0 ? manifest_rows_finish(store, &upload->archive, upload->manifest, err)
			  : result;
}

/* Its result is 1 if the folder has stayed as it was. */
static int work(struct job *job, struct error *err)
{
	struct upload *upload = container_of(job, struct upload, job);
	const struct archive_row *archive = &upload->archive;
	struct transfer *transfer = &upload->transfer;

	*transfer = (struct transfer){ &upload->core->cluster->bucket, archive->parent, archive->id,
				       .account = archive->account };

	int result = transfer_scan(transfer, err) ?: announce(upload, err);

	result = result ?: transfer_send(transfer, is_still_wanted, err);

	/* Before the row says so: from then on, a folder with another number is outdated. */
	if (result > 0)
		folder_set_version(archive->parent, archive->id, archive->version);
	transfer_end(transfer);
	return upload->manifest > 0 ? conclude(upload, result, err) : result;
}

static void finish(evutil_socket_t fd, short what, void *context)
{
	autofree struct upload *upload = context;

	LIST_REMOVE(upload, link);
	event_free(upload->rest);
	core_wake(upload->core, CHORE_UPLOADS);
}

static void on_done(struct job *job, const struct error *failure)
{
	struct upload *upload = container_of(job, struct upload, job);
	struct core *core = upload->core;
	bool blames_bucket = failure && failure->code == FAULT_PASSING;

	running--;
	if (failure && !core->stopping && !(blames_bucket && core->cluster->cannot_upload))
		log_line("upload %s: %s; trying again", upload->archive.id, failure->text);
	if (blames_bucket || job->result > 0)
		core->cluster->cannot_upload = blames_bucket;
	if (upload->archive.manifest || job->result <= 0)
		core_wake_within(core, CHORE_COLLECTION, PURGE_SOON_MS);
	/* Its copy may have been the last of a folder that was deleted meanwhile. */
	if (job->result <= 0)
		core_wake_within(core, CHORE_PURGE, PURGE_SOON_MS);
	core_wake(core, CHORE_MOVES);
	timer_set(upload->rest, failure ? AFTER_FAILURE_MS : 0);
}

/* Its memory is good only with the volumes of its moment, so those go first. */
static bool has_its_volumes_uploaded(struct core *core, const char *id)
{
	autorow struct sandbox_row row = { 0 };
	struct archive_row archive;
	struct error ignored;
	json_t *volume;
	size_t i;

	if (sandbox_rows_get(core->store, id, &row, &ignored) <= 0 ||
	    !sandbox_state_is_at_rest(row.state))
		return false;
	json_array_foreach(row.spec.volumes, i, volume)
		if (!flag_or(volume, "readOnly", false) &&
		    (archive_rows_get(core->store, text_field(volume, "id"), &archive, &ignored) <=
			     0 ||
		     !archive_is_uploaded(&archive)))
			return false;
	return true;
}

static bool is_busy(struct core *core, const char *id)
{
	const struct upload *upload;

	LIST_FOREACH(upload, &uploads, link)
		if (text_equal(upload->archive.id, id))
			return true;
	return life_find(core, id) || uploads_volume_is_used(core, id, true) ||
	       upgrade_is_changing(id);
}

static void begin(struct core *core, const char *id)
{
	struct archive_row archive;

	if (is_busy(core, id) ||
	    archive_rows_get(core->store, id, &archive, &(struct error){ 0 }) <= 0 ||
	    archive_is_uploaded(&archive) || !text_equal(archive.node, core->node_id) ||
	    (text_equal(archive.parent, PATH_SANDBOXES) && !has_its_volumes_uploaded(core, id)))
		return;

	struct upload *upload = xcalloc(1, sizeof(*upload));

	*upload = (struct upload){
		.job = { work, .done = on_done }, core, archive, .rest = timer_new(finish, upload)
	};
	LIST_INSERT_HEAD(&uploads, upload, link);
	running++;
	job_start(&upload->job);
}

void uploads_begin(struct core *core)
{
	struct error ignored;
	autojson json_t *ids =
		core->cluster->is_in_step ? archive_rows_to_upload(core->store, &ignored) : NULL;
	/* One is enough to find out that the bucket is back. */
	unsigned most = !core->cluster->cannot_upload ? UPLOADS_AT_ONCE : LIST_EMPTY(&uploads);

	for_each_text(id, ids)
		if (running < most)
			begin(core, id);
	if (ids && !json_array_size(ids))
		core->cluster->cannot_upload = false;
	core_wake_within(core, CHORE_UPLOADS, LOOK_AGAIN_MS);
}
