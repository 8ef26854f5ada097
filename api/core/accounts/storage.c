/* What takes an account's space, and freeing some of it. */
#include "api/core/audit.h"
#include "api/core/lifecycle/sandbox.h"
#include "api/core/upkeep/janitor.h"
#include "api/model/objects/scopes.h"
#include "api/model/paths.h"
#include "api/node/node.h"
#include "api/store/account_rows.h"
#include "api/store/archive_rows.h"
#include "api/store/sandbox_rows.h"
#include "api/store/stored_items.h"
#include "api/store/volume_rows.h"

/* In one turn of the loop, since each starts a job. */
#define DELETIONS_AT_ONCE 32
#define TURN_MS 20

struct pruning {
	struct call *call;
	json_t *candidates, *done;
	struct event *timer;
};

static const char *folder_of(const char *kind)
{
	if (text_equal(kind, "sandbox") || text_equal(kind, "image"))
		return *kind == 's' ? PATH_SANDBOXES : PATH_IMAGES;
	return text_equal(kind, "snapshot") || text_equal(kind, "share") ? PATH_SNAPSHOTS
									 : PATH_VOLUMES;
}

static json_t *sizes_in_bucket(struct call *call, struct error *err)
{
	autoborrowed struct store *store = store_borrow(call->core->store);

	return archive_rows_sizes(store, call->caller.account.serial, err);
}

static int measure(struct call *call, struct error *err)
{
	autojson json_t *in_bucket =
		call->core->cluster ? sizes_in_bucket(call, err) : json_object();
	json_t *item;
	size_t i;

	json_array_foreach(given(call->result, "items"), i, item) {
		struct space space = storage_measure(folder_of(text_field(item, "kind")),
						     text_field(item, "id"));

		if (!space.bytes)
			space.bytes = space.own_bytes =
				number_field(in_bucket, text_field(item, "id"));
		json_object_set_new(item, "bytes", json_integer(space.bytes));
		json_object_set_new(item, "ownBytes", json_integer(space.own_bytes));
	}
	return in_bucket ? 0 : -1;
}

void op_get_storage(struct call *call)
{
	const struct account_row *account = &call->caller.account;
	struct core *core = call->core;
	uint64_t used[QUOTA_KINDS];
	struct error err;
	json_t *items;

	if (call_require_few_alike(call, 8, &err) < 0 ||
	    account_rows_read_use(core->store, account->serial, used, &err) < 0 ||
	    !(items = stored_items_list(core->store, account->serial, &err))) {
		call_fail(call, &err);
		return;
	}
	call->result = json_pack("{so sI sI so so?}", "items", items, "templateBytes",
				 (json_int_t)templates_bytes_of(core->node, account->serial),
				 "usedMib", (json_int_t)used[QUOTA_DISK_MIB], "quotaMib",
				 json_from_count(account->quotas[QUOTA_DISK_MIB]), "freeBytes",
				 account->is_operator ? json_integer(storage_free_bytes()) : NULL);
	call_start_job(call, measure, NULL);
}

/* It looks again, since time has passed. Gives 1 if it is one to delete. */
static int prune_sandbox(struct call *call, const char *id, struct error *err)
{
	autorow struct sandbox_row row = { 0 };
	int found = sandbox_rows_get(call->core->store, id, &row, err);

	if (found <= 0 || sandbox_state_is_up(row.state) || sandbox_is_asleep(&row) ||
	    row.is_moving || sandbox_is_being_changed(call->core, id))
		return MIN(found, 0);
	if (flag_or(call->input, "dryRun", false))
		return 1;
	if (sandbox_delete(call->core, &row, err) < 0)
		return -1;
	audit_note_retention(call->core, row.account, "DELETE /v1/sandboxes/{}", row.id, row.name);
	return 1;
}

static int prune_cache(struct pruning *pruning, struct error *err)
{
	struct call *call = pruning->call;
	struct volume_row cache;
	int found = flag_or(call->input, "buildCache", false)
			    ? volume_rows_find_cache(call->core->store, call->caller.account.serial,
						     &cache, err)
			    : 0;

	if (found <= 0)
		return found;
	json_array_append_new(pruning->done,
			      json_pack("{ss ss sn sn sI}", "kind", "buildCache", "id", cache.id,
					"name", "state", "quotaMib", (json_int_t)cache.size_mib));
	return flag_or(call->input, "dryRun", false) ? 0 : volume_remove(call->core, cache.id, err);
}

static void take_turn(evutil_socket_t fd, short what, void *context)
{
	struct pruning *pruning = context;
	struct call *call = pruning->call;
	bool goes_on = !call->is_answered && !call->core->stopping;
	struct error err = { FAULT_UNAVAILABLE, "the daemon is stopping" };

	for (unsigned i = 0;
	     goes_on && i < DELETIONS_AT_ONCE && json_array_size(pruning->candidates); i++) {
		json_t *item = json_array_get(pruning->candidates, 0);
		int is_pruned = prune_sandbox(call, text_field(item, "id"), &err);

		if (is_pruned > 0)
			json_array_append(pruning->done, item);
		json_array_remove(pruning->candidates, 0);
		goes_on = is_pruned >= 0;
	}
	if (goes_on && json_array_size(pruning->candidates)) {
		timer_set(pruning->timer, TURN_MS);
		return;
	}
	call_give_or_fail(call,
			  goes_on && prune_cache(pruning, &err) == 0
				  ? json_pack("{sO}", "items", pruning->done)
				  : NULL,
			  &err);
	json_decref(pruning->candidates);
	json_decref(pruning->done);
	event_free(pruning->timer);
	free(pruning);
	call_release(call);
}

void op_prune(struct call *call)
{
	uint64_t since_ns =
		core_now_ns(call->core) - number_field(call->input, "stoppedForMs") * NS_PER_MS;
	struct error err;
	json_t *stopped;

	if (flag_or(call->input, "buildCache", false) &&
	    !caller_has_scopes(&call->caller, SCOPE_IMAGES)) {
		call_refuse(call, FAULT_FORBIDDEN,
			    "the build cache needs a key with the scope \"images\"");
	} else if (!(stopped = stored_items_stopped(call->core->store, call->caller.account.serial,
						    since_ns, &err))) {
		call_fail(call, &err);
	} else {
		struct pruning *pruning = xcalloc(1, sizeof(*pruning));

		*pruning = (struct pruning){ call_keep(call), stopped, json_array(),
					     timer_new(take_turn, pruning) };
		timer_set(pruning->timer, 0);
	}
}
