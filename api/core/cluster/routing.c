#include "api/core/cluster/routing.h"

#include "api/core/cluster/placement.h"
#include "api/core/cluster/reach.h"
#include "api/core/find.h"
#include "api/core/lifecycle/life.h"
#include "api/core/quota.h"
#include "api/core/revocation.h"
#include "api/model/objects/scopes.h"
#include "api/model/paths.h"
#include "api/store/archive_rows.h"
#include "api/store/sandbox_rows.h"

/* Nodes disagree about an owner only for a moment. */
#define HOPS_MAX 4
#define FORK_KEPT_MS 3600000

static bool is_operation(const struct call *call, const char *id)
{
	return text_equal(call->operation->id, id);
}

static void on_waited(evutil_socket_t fd, short what, void *context)
{
	struct call *call = context;

	if (call->core->stopping)
		call_refuse(call, FAULT_UNAVAILABLE, "the daemon is stopping");
	if (!call->is_answered)
		placement_go_on(call, routing_take);
	call_release(call);
}

static bool wait_for_move(struct call *call)
{
	json_int_t waits = number_field(call->route, "waits");

	if (waits == REACH_WAIT_MS / REACH_AGAIN_MS)
		return !call_refuse(call, FAULT_PASSING,
				    "the sandbox is still moving to another node; try again later");
	json_object_set_new(call->route, "waits", json_integer(waits + 1));
	placement_hold_body(call);
	event_base_once(loop_base(), -1, EV_TIMEOUT, on_waited, call_keep(call),
			&(struct timeval){ .tv_usec = waits ? REACH_AGAIN_MS * 1000L : 0 });
	return true;
}

/* What is stored of a sandbox can be shown and deleted without its node. */
static bool needs_no_owner(const struct call *call)
{
	return is_operation(call, "getSandbox") || is_operation(call, "deleteSandbox");
}

static void on_untried(struct call *call, const struct error *why)
{
	struct member *silent = core_member(call->core, text_field(call->route, "owner"));

	if (needs_no_owner(call)) {
		call_carry_out(call);
	} else if (member_is_present(silent) && why->code == FAULT_PASSING) {
		/* This node can take the sandbox over if the bucket has it. */
		silent->silent_ms = MEMBER_SILENT_MS;
		placement_go_on(call, routing_take);
	} else {
		call_refuse(call, FAULT_PASSING, "%s", why->text);
	}
}

static void release_fork_later(evutil_socket_t fd, short what, void *context)
{
	struct call *call = context;

	if (!call->is_answered && !call->core->stopping) {
		event_base_once(loop_base(), -1, EV_TIMEOUT, release_fork_later, call,
				&(struct timeval){ .tv_usec = REACH_AGAIN_MS * 1000L });
		return;
	}
	archive_rows_keep(call->core->store, text_field(call->route, "upload"), 0,
			  &(struct error){ 0 });
	core_wake(call->core, CHORE_COLLECTION);
	call_release(call);
}

static void on_saved_for_fork(struct call *call)
{
	struct store *store = call->core->store;
	struct error err;

	json_object_set_new(call->route, "upload", json_string(call->subject));
	if (store_atomically(
		    store, &err,
		    archive_rows_add(store, PATH_SNAPSHOTS, call->subject,
				     call->caller.account.serial, &err)
			    ?: archive_rows_keep(store, call->subject, FORK_KEPT_MS, &err)) < 0) {
		call_fail(call, &err);
		return;
	}
	core_wake(call->core, CHORE_UPLOADS);
	release_fork_later(-1, 0, call_keep(call));
	placement_go_on(call, placement_take);
}

/* It stays with its parent while there is room. Otherwise the parent's state goes by the bucket. */
static bool take_fork(struct call *call, const struct sandbox_row *parent)
{
	struct order order = { .kind = ORDER_FORK,
			       .is_for_other_node = true,
			       .environment_version = parent->spec.environment.version };
	unsigned count = number_or(call->input, "count", 1);
	struct wish wish = { count * parent->spec.memory_mib, parent->spec.image_id, "",
			     .refusers = call->core->node_id };
	struct core *core = call->core;

	if (life_admit_new(core, count, parent->spec.memory_mib, &(struct error){ 0 }) == 0 ||
	    parent->ephemeral || (count > 1 && given(call->input, "name")) ||
	    quota_admit_new(core->store, &call->caller.account, &parent->spec, count,
			    &(struct error){ 0 }) < 0 ||
	    spec_writes_volume(&parent->spec) || core->cluster->cannot_upload ||
	    !reach_place(core, wish))
		return false;
	placement_note_wish(call, &wish);
	json_object_set_new(call->route, "environmentVersion",
			    json_integer(order.environment_version));
	random_hex(order.snapshot_id, MACHINE_ID_DIGITS);
	sandbox_order(core, parent, &order, call_await(call, order.snapshot_id, on_saved_for_fork));
	return true;
}

static bool take_for_lost(struct call *call, const struct sandbox_row *row)
{
	const char *node = core_member(call->core, row->node)->name;

	if (is_operation(call, "forkSandbox") && row->upload.time_ns) {
		placement_note_wish(call, &(struct wish){ number_or(call->input, "count", 1) *
								  row->spec.memory_mib,
							  row->spec.image_id, "", .refusers = "" });
		json_object_set_new(call->route, "upload", json_string(row->id));
		return placement_take(call);
	}
	return !call_refuse(call, FAULT_WRONG_STATE,
			    "sandbox %s is lost, since its node %s does not answer; wait for that, "
			    "or go on from %s",
			    text_or_null(row->name) ?: row->id, node,
			    row->upload.time_ns ? "its last upload with a fork, or from a snapshot"
						: "a snapshot");
}

/* Any node can answer it, also if the parent has gone since. */
static bool is_repeated(const struct call *call)
{
	const char *key = given_text(call->input, IDEMPOTENCY_KEY);
	autojson json_t *made =
		key ? sandbox_rows_of_request(call->core->store, call->caller.account.serial,
					      call->caller.key.mark, key, &(struct error){ 0 })
		    : NULL;

	return json_array_size(made);
}

static bool take_for_sandbox(struct call *call)
{
	autorow struct sandbox_row row = { 0 };
	const struct member *there;
	struct core *core = call->core;
	struct error err;

	if (is_operation(call, "forkSandbox") && is_repeated(call))
		return false;
	if (!find_sandbox(call, &row))
		return true;
	if (needs_no_owner(call) && !member_is_present(core_member(core, row.node)))
		return false;

	bool wakes =
		is_operation(call, "resumeSandbox") ||
		(sandbox_is_asleep(&row) && call->operation->scopes & (SCOPE_EXEC | SCOPE_FILES));

	row.is_moving &= !needs_no_owner(call);
	switch (reach_sandbox_row(core, &row, wakes, &there, &err)) {
	case REACH_HERE:
		return is_operation(call, "forkSandbox") && take_fork(call, &row);
	case REACH_LATER:
		return wait_for_move(call);
	case REACH_LOST:
		return take_for_lost(call, &row);
	case REACH_THERE:
		if (number_field(call->route, "hops") == HOPS_MAX)
			return !call_refuse(
				call, FAULT_PASSING,
				"the sandbox is moving to another node; try again shortly");
		/* A second failure is final. */
		json_object_set_new(call->route, "owner",
				    json_string(given(call->route, "owner") ? "" : there->id));
		core->ways->forward(call, there, on_untried);
		return true;
	default:
		return !call_fail(call, &err);
	}
}

/* A change to an account's own things sees all earlier ones, and is seen by all later ones. */
static bool take_for_account(struct call *call)
{
	const struct operation *operation = call->operation;
	struct error err;

	if (text_equal(operation->method, "GET") || !*call->caller.key.id ||
	    operation->traits & (TRAIT_UNAUDITED | TRAIT_FOR_CODE | TRAIT_WHILE_STOPPING))
		return false;
	if (store_lock_account(call->core->store, call->caller.account.serial, &err) < 0)
		return !call_fail(call, &err);
	return revocation_has_come(call) &&
	       !call_refuse(call, FAULT_UNAUTHORIZED,
			    "the key or the sign-in has ended in the meantime");
}

bool routing_take(struct call *call)
{
	call->route = call->route ?: json_object();
	if (*call->caller.inside)
		return false;
	if (call->operation->traits & TRAIT_PLACED || given(call->route, "upload"))
		return placement_take(call);
	return given_text(call->input, "sandbox") ? take_for_sandbox(call) : take_for_account(call);
}
