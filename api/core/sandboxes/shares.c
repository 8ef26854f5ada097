/* Sharing a snapshot: a throw-away machine makes a scrubbed copy of its disk. */
#include "api/core/copies.h"
#include "api/core/find.h"
#include "api/core/lifecycle/snapshots.h"
#include "api/core/quota.h"
#include "api/core/sandboxes/disk_review.h"
#include "api/core/sandboxes/new_row.h"
#include "api/model/paths.h"
#include "api/model/secrets/account_secrets.h"
#include "api/node/node.h"
#include "api/store/access_rows.h"
#include "api/store/environment_rows.h"
#include "api/store/snapshot_rows.h"
#include "lib/base/printable.h"

#define SHARED_IMAGE "shared"
struct sharing {
	struct job job;
	struct call *call;
	struct disk_review review;
	struct hold *result;
	struct sandbox_spec shared; /* what a copy gets */
};

static int work(struct job *job, struct error *err)
{
	struct sharing *sharing = container_of(job, struct sharing, job);
	struct disk_review *review = &sharing->review;

	if (disk_review_prepare(review, err) < 0 ||
	    errand_scrub(&review->errand, &review->search, sharing->result->name,
			 sharing->shared.disk_mib, err) < 0)
		return error_prefix(err, "scrub the snapshot's disk");
	return 0;
}

static int put_row(struct sharing *sharing, const uint8_t hash[SECRET_HASH_SIZE], struct error *err)
{
	struct call *call = sharing->call;
	int is_put = share_rows_put(call->core->store, sharing->result->name,
				    sharing->review.search.id, hash, &sharing->shared, err);

	if (!is_put)
		return fault_set(err, FAULT_CONFLICT, "the snapshot was deleted in the meantime");
	return is_put < 0 || access_rows_note(call->core->store, &call->caller, ACCESS_SHARE_CODE,
					      sharing->review.search.id, "", err) < 0
		       ? -1
		       : 0;
}

/* An earlier share gives way to it. It answers. */
static bool keep(struct sharing *sharing)
{
	struct call *call = sharing->call;
	struct store *store = call->core->store;
	char earlier[MACHINE_ID_SIZE];
	uint8_t hash[SECRET_HASH_SIZE];
	autofree char *code = secret_draw(SHARE_PREFIX, hash);
	struct error err;
	int had_one = share_rows_of_snapshot(store, sharing->review.search.id, earlier, &err);

	if (had_one < 0 ||
	    (!had_one && quota_admit_disk(store, call->caller.account.serial,
					  sharing->shared.disk_mib, &err) < 0) ||
	    store_atomically(store, &err, put_row(sharing, hash, &err)) < 0)
		return call_fail(call, &err);
	core_wake(call->core, CHORE_UPLOADS);
	if (had_one)
		hold_remove_when_free(call->core->node, PATH_SNAPSHOTS, earlier);
	call_give(call, json_pack("{ss}", "code", code));
	return true;
}

static void free_sharing(struct sharing *sharing)
{
	hold_release(&sharing->result);
	spec_free(&sharing->shared);
	disk_review_close(&sharing->review);
	free(sharing);
}

static void on_done(struct job *job, const struct error *failure)
{
	struct sharing *sharing = container_of(job, struct sharing, job);
	struct call *call = sharing->call;

	call->core->importing--;
	if (failure)
		disk_review_fail(&sharing->review, "the snapshot was not shared", failure);
	/* In a cluster, the sweep finds out whether it has a row. */
	sharing->result->doomed = call->is_answered || (!keep(sharing) && !call->core->cluster);
	core_wake(call->core, CHORE_SWEEP);
	free_sharing(sharing);
}

/* Nothing of the owner's but the size, and the image's own settings. */
static void describe_copy(struct sandbox_spec *shared, const struct sandbox_spec *original,
			  uint64_t disk_mib_min)
{
	spec_init(shared);
	copy_text(shared->image, SHARED_IMAGE);
	json_object_update(shared->image_config, original->image_config);
	shared->cpus = original->cpus;
	shared->memory_mib = original->memory_mib;
	shared->disk_mib = MAX(original->disk_mib, disk_mib_min);
	shared->init = original->init;
}

static void begin(struct call *call, const struct snapshot_row *snapshot)
{
	struct sharing *sharing = xcalloc(1, sizeof(*sharing));
	char id[MACHINE_ID_SIZE];

	random_hex(id, MACHINE_ID_DIGITS);
	*sharing = (struct sharing){ { work, .done = on_done },
				     call,
				     .result = hold_take(call->core->node, PATH_SNAPSHOTS, id) };
	disk_review_open(&sharing->review, call, PATH_SNAPSHOTS, snapshot->id);
	describe_copy(&sharing->shared, &snapshot->spec, sharing->review.errand.spec.disk_mib);
	if (!disk_review_aim(&sharing->review, &snapshot->spec)) {
		free_sharing(sharing);
		return;
	}
	call->core->importing++;
	job_start(&sharing->job);
}

void op_share_snapshot(struct call *call)
{
	int64_t account = call->caller.account.serial;
	autosnapshot struct snapshot_row row = { 0 };
	struct core *core = call->core;
	struct error err;

	if (!find_snapshot(call, text_field(call->input, "snapshot"), &row))
		return;
	if (!*row.name)
		call_refuse(call, FAULT_CONFLICT,
			    "only a named snapshot can be shared; save one first");
	else if (core->importing >= IMPORTS_AT_ONCE)
		call_refuse(call, FAULT_UNAVAILABLE,
			    "%d imports and shares are running already; wait for one to end",
			    IMPORTS_AT_ONCE);
	else if (quota_admit_disk(core->store, account, row.spec.disk_mib, &err) < 0)
		call_fail(call, &err);
	else if (copies_provide_for_call(call, PATH_SNAPSHOTS, row.id, COPY_TO_READ))
		begin(call, &row);
}

void op_unshare_snapshot(struct call *call)
{
	const char *name = text_field(call->input, "snapshot");
	autosnapshot struct snapshot_row row = { 0 };
	char id[MACHINE_ID_SIZE];
	struct error err;

	if (find_snapshot(call, name, &row) &&
	    call_found(call, share_rows_of_snapshot(call->core->store, row.id, id, &err),
		       "share code for the snapshot", name, &err))
		call_give_outcome(call, shares_remove(call->core, id, &err), &err);
}
