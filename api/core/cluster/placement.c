#include "api/core/cluster/placement.h"

#include "api/core/cluster/reach.h"
#include "api/core/lifecycle/life.h"
#include "api/core/sandboxes/new_row.h"
#include "api/store/archive_rows.h"
#include "api/store/sandbox_rows.h"
#include "api/store/snapshot_rows.h"
#include "api/store/volume_rows.h"

#define REFUSALS_MAX 8
/* It is only a guess at what the operation will ask for. */
#define MEMORY_MIB_USUAL 512

void placement_hold_body(struct call *call)
{
	if (call->operation->traits & TRAIT_STREAMS_BODY)
		call->front->hold_body(call, true);
}

void placement_go_on(struct call *call, bool (*take)(struct call *call))
{
	call->then = NULL;
	call->holds_body = false;
	if (take(call))
		return;
	call_carry_out(call);
	if (call->operation->traits & TRAIT_STREAMS_BODY && !call->holds_body)
		call_hold_body(call, false);
}

void placement_note_wish(struct call *call, const struct wish *wish)
{
	json_object_update_new(call->route,
			       json_pack("{sI ss ss ss}", "memoryMib", (json_int_t)wish->memory_mib,
					 "image", wish->image_id, "favourite", wish->favourite,
					 "refusers", wish->refusers));
}

/* The node that has its newest copy. An upload that is complete is no reason to go there. */
static void favour_holder(struct call *call, const char *id, bool also_if_uploaded)
{
	struct archive_row archive;

	if (archive_rows_get(call->core->store, id, &archive, &(struct error){ 0 }) > 0 &&
	    (also_if_uploaded || !archive_is_uploaded(&archive)))
		json_object_set_new(call->route, "favourite", json_string(archive.node));
}

static void wish_for_source(struct call *call, const json_t *options)
{
	const char *name = given_text(options, "image") ?: BASE_IMAGE;
	int64_t account = call->caller.account.serial;
	autosnapshot struct snapshot_row snapshot = { 0 };
	autoimage struct image_row image = { 0 };
	struct error ignored;

	if (given(options, "from") &&
	    snapshot_rows_find(call->core->store, account, text_field(options, "from"), &snapshot,
			       &ignored) > 0) {
		placement_note_wish(call,
				    &(struct wish){ snapshot.spec.memory_mib,
						    snapshot.spec.image_id, "", .refusers = "" });
		favour_holder(call, snapshot.id, false);
		return;
	}
	image_find(call->core, account,
		   text_equal(call->operation->id, "executeCode") ? "code" : name, &image,
		   &ignored);
	placement_note_wish(call, &(struct wish){ number_or(options, "memoryMib", MEMORY_MIB_USUAL),
						  image.id, "", .refusers = "" });
	if (is_machine_id(image.id))
		favour_holder(call, image.id, false);
}

/* What is not found is left for the operation to refuse. */
static void work_out_wish(struct call *call)
{
	bool builds = text_equal(call->operation->id, "buildImage");
	const json_t *options = text_equal(call->operation->id, "run")
					? given(call->input, "sandbox")
					: call->input;
	const char *volume_name =
		given_text(call->input, "volume")
			?: given_text(json_array_get(given(options, "volumes"), 0), "name");
	int64_t account = call->caller.account.serial;
	struct store *store = call->core->store;
	struct volume_row volume;
	struct error ignored;

	if (builds || given(call->input, "volume"))
		placement_note_wish(
			call, &(struct wish){ number_or(options, "memoryMib", MEMORY_MIB_USUAL), "",
					      "", .refusers = "" });
	else
		wish_for_source(call, options);
	if (builds ? volume_rows_find_cache(store, account, &volume, &ignored) > 0
		   : volume_name &&
			     volume_rows_find(store, account, volume_name, &volume, &ignored) > 0)
		favour_holder(call, volume.id, true);
	/* These name things of the machine that is asked. */
	if (given(options, "kernel") || json_array_size(given(options, "pinCpus")))
		json_object_set_new(call->route, "isPlaced", json_true());
}

static void on_untried(struct call *call, const struct error *why)
{
	json_object_set_new(call->route, "refusers",
			    json_sprintf("%s %s", text_field(call->route, "refusers"),
					 text_field(call->route, "chosen")));
	json_object_del(call->route, "chosen");
	placement_go_on(call, placement_take);
}

/* A fork's copies are checked against the environment that their parent had when it was saved. */
static int require_same_environment(struct call *call, struct error *err)
{
	autorow struct sandbox_row parent = { 0 };

	if (!given(call->route, "environmentVersion") ||
	    sandbox_rows_find(call->core->store, call->caller.account.serial,
			      text_field(call->input, "sandbox"), &parent, err) <= 0 ||
	    parent.spec.environment.version ==
		    (uint64_t)number_field(call->route, "environmentVersion"))
		return 0;
	return fault_set(err, FAULT_CONFLICT, "its environment was upgraded meanwhile; ask again");
}

bool placement_take(struct call *call)
{
	struct core *core = call->core;
	json_t *route = call->route;
	struct error err;

	if (!given(route, "memoryMib"))
		work_out_wish(call);
	if (require_same_environment(call, &err) < 0)
		return !call_fail(call, &err);
	if (given(route, "chosen"))
		return (life_admit_new(core, 1, number_field(route, "memoryMib"), &err) < 0 ||
			storage_require_room(&err) < 0) &&
		       !call_fail(call, &err);

	struct wish wish = { number_field(route, "memoryMib"), text_field(route, "image"),
			     text_field(route, "favourite"),
			     .refusers = text_field(route, "refusers") };
	bool gives_up =
		given(route, "isPlaced") || strlen(wish.refusers) > REFUSALS_MAX * MACHINE_ID_SIZE;
	const struct member *chosen = gives_up ? NULL : reach_place(core, wish);

	/* With none, this node's own refusal says what is short. */
	if (!chosen || text_equal(chosen->id, core->node_id))
		return false;
	json_object_set_new(route, "chosen", json_string(chosen->id));
	core->ways->forward(call, chosen, on_untried);
	return true;
}
