/* Volumes. A folder is made by a job, and gets its row when it is complete. */
#include <inttypes.h>

#include "api/core/audit.h"
#include "api/core/copies.h"
#include "api/core/find.h"
#include "api/core/listing.h"
#include "api/core/quota.h"
#include "api/core/upkeep/janitor.h"
#include "api/model/paths.h"
#include "api/node/node.h"
#include "api/store/account_rows.h"
#include "api/store/volume_rows.h"

#define SIZE_MIB_DEFAULT 4096
#define SIZE_MIB_STEP 128
#define VOLUMES_OF_ACCOUNT_MAX 10000
#define MAKINGS_AT_ONCE 64 /* of one account */

struct making {
	struct job job;
	struct call *call;
	struct volume_row row;
	struct hold *folder, *original;
};

static json_t *volume_to_json(void *context, const void *volume)
{
	const struct volume_row *row = volume;
	struct core *core = context;
	struct error ignored;

	return json_pack("{ss ss so sI so so}", "id", row->id, "name", row->name, "inBucket",
			 copies_in_bucket(core, row->id), "sizeMib", (json_int_t)row->size_mib,
			 "createdAt", json_from_time(row->created_ns), "usedBy",
			 volume_rows_users(core->store, row->account, row->id, &ignored)
				 ?: json_array());
}

/* Before and after, since the account changes meanwhile. */
static int admit(struct store *store, const struct volume_row *row, struct error *err)
{
	struct account_row account = { 0 };
	struct volume_row same_name;
	int taken = volume_rows_find(store, row->account, row->name, &same_name, err);

	if (taken > 0)
		err->code = FAULT_NAME_TAKEN;
	if (taken || account_rows_get(store, row->account, &account, err) < 0)
		return fault_name_taken(err, "a volume", row->name);
	if (account.zero_retention)
		return fault_set(err, FAULT_CONFLICT,
				 "with zero data retention, no volume is kept");
	if (volume_rows_count(store, row->account, err) >= VOLUMES_OF_ACCOUNT_MAX)
		return fault_set(err, FAULT_CONFLICT,
				 "an account has at most %d volumes; delete some",
				 VOLUMES_OF_ACCOUNT_MAX);
	return quota_admit_disk(store, row->account, row->size_mib, err);
}

static int make(struct job *job, struct error *err)
{
	struct making *making = container_of(job, struct making, job);

	return volume_make(making->call->core->node, making->row.id,
			   making->original ? making->original->name : NULL, making->row.size_mib,
			   err);
}

static void on_made(struct job *job, const struct error *failure)
{
	autofree struct making *making = container_of(job, struct making, job);
	struct call *call = making->call;
	struct store *store = call->core->store;
	struct error err = { 0 };

	making->row.created_ns = clock_wall_ns();
	bool has_failed = failure || call->is_answered || admit(store, &making->row, &err) < 0 ||
			  volume_rows_insert(store, &making->row, &err) < 0;

	/* If a cluster's database has not answered, the sweep finds out whether there is a row. */
	making->folder->doomed = has_failed && err.code != FAULT_PASSING;
	core_wake(call->core, CHORE_UPLOADS);
	if (!has_failed)
		call_give(call, volume_to_json(call->core, &making->row));
	else if (!call->is_answered)
		call_fail(call, failure ?: &err);
	hold_release(&making->folder);
	hold_release(&making->original);
	call_release(call);
}

/* A stop has written a sandbox's volumes out. */
static int require_no_live_writer(struct store *store, const struct volume_row *row,
				  struct error *err)
{
	autojson json_t *users = volume_rows_users(store, row->account, row->id, err);
	const json_t *first = json_array_get(users, 0);
	const char *state = text_field(first, "state");

	if (!first || flag_or(first, "readOnly", false) || text_equal(state, "stopped") ||
	    text_equal(state, "crashed"))
		return users ? 0 : -1;
	return fault_set(err, FAULT_CONFLICT,
			 "the sandbox %s is writing the volume %s; stop it or delete it first",
			 given_text(first, "sandboxName") ?: text_field(first, "sandboxId"),
			 row->name);
}

void op_create_volume(struct call *call)
{
	struct volume_row original = { .size_mib = SIZE_MIB_DEFAULT };
	struct volume_row row = { .account = call->caller.account.serial };
	const char *from = given_text(call->input, "from");
	struct core *core = call->core;
	struct error err;

	if (from && !find_volume(call, from, &original))
		return;
	random_hex(row.id, MACHINE_ID_DIGITS);
	copy_text(row.name, text_field(call->input, "name"));
	row.size_mib =
		ALIGN_UP(number_or(call->input, "sizeMib", original.size_mib), SIZE_MIB_STEP);
	audit_set_subject(call, row.id, row.name);
	if (from && row.size_mib < original.size_mib) {
		call_refuse_field(call, "sizeMib",
				  "must be at least the %" PRIu64 " of the original",
				  original.size_mib);
	} else if (call_require_few_alike(call, MAKINGS_AT_ONCE, &err) < 0 ||
		   (from && require_no_live_writer(core->store, &original, &err) < 0) ||
		   admit(core->store, &row, &err) < 0) {
		call_fail(call, &err);
	} else if (copies_provide_for_call(call, PATH_VOLUMES, original.id, COPY_LAST_UPLOAD)) {
		struct making *making = xcalloc(1, sizeof(*making));

		*making = (struct making){ { make, .done = on_made },
					   call_keep(call),
					   row,
					   hold_take(core->node, PATH_VOLUMES, row.id),
					   from ? hold_take(core->node, PATH_VOLUMES, original.id)
						: NULL };
		job_start(&making->job);
	}
}

void op_list_volumes(struct call *call)
{
	struct page page = page_of(call, volume_to_json);
	struct error err;

	page_give(call, "volumes", &page,
		  volume_rows_list(call->core->store, call->caller.account.serial, &page, &err),
		  &err);
}

void op_get_volume(struct call *call)
{
	struct volume_row row;

	if (find_volume(call, text_field(call->input, "volume"), &row))
		call_give(call, volume_to_json(call->core, &row));
}

void op_delete_volume(struct call *call)
{
	struct volume_row row;
	struct error err;

	if (!find_volume(call, text_field(call->input, "volume"), &row))
		return;

	autojson json_t *users = volume_rows_users(call->core->store, row.account, row.id, &err);
	const json_t *first = json_array_get(users, 0);

	if (first)
		call_refuse(call, FAULT_CONFLICT,
			    "the %s sandbox %s has the volume %s; delete that first",
			    text_field(first, "state"),
			    given_text(first, "sandboxName") ?: text_field(first, "sandboxId"),
			    row.name);
	else
		call_give_outcome(call, users ? volume_remove(call->core, row.id, &err) : -1, &err);
}
