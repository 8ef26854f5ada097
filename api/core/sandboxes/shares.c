/* Sharing a snapshot: a throw-away machine makes a scrubbed copy of its disk. */
#include "api/core/find.h"
#include "api/core/lifecycle/snapshots.h"
#include "api/core/quota.h"
#include "api/core/sandboxes/new_row.h"
#include "api/model/paths.h"
#include "api/model/secrets/account_secrets.h"
#include "api/node/node.h"
#include "api/store/access_rows.h"
#include "api/store/environment_rows.h"
#include "api/store/snapshot_rows.h"
#include "lib/base/printable.h"

#define SHARED_IMAGE "shared"
#define CHOICES_BYTES_MAX MIB
#define CHECK_MS 500

struct sharing {
	struct job job;
	struct call *call;
	struct hold *source, *result;
	struct sandbox_spec original;
	struct sandbox_spec shared; /* what a copy gets */
	json_t *secrets;
	struct buffer choices;
	struct telltales telltales;
	struct scrub_order order;
	struct event *timer;

	char machine_id[MACHINE_ID_SIZE];
	struct sandbox_spec spec;
	struct machine machine;
};

static int work(struct job *job, struct error *err)
{
	struct sharing *sharing = container_of(job, struct sharing, job);

	if (account_secrets_to_telltales(sharing->secrets, &sharing->original, &sharing->telltales,
					 err) < 0 ||
	    launch_scrub(&sharing->machine, &sharing->order, err) < 0)
		return error_prefix(err, "scrub the snapshot's disk");
	return 0;
}

static void refuse_for_finds(struct call *call, const json_t *finds)
{
	autobuffer struct buffer message = { 0 };
	autojson json_t *paths = json_array();

	buffer_printf(&message, "the snapshot was not shared; name each of these, or a folder "
				"above it, with \"leaveOut\" or \"keep\" (--leave-out or --keep):");
	for (size_t i = 0; i < MIN(json_array_size(finds), TELLTALE_FINDS_MAX); i++) {
		json_t *find = json_array_get(finds, i);
		autofree char *path = printable_text(text_field(find, "path"));
		autofree char *what = printable_text(text_field(find, "what"));

		buffer_printf(&message, "\n  %s holds %s", path, what);
		json_array_append(paths, json_object_get(find, "path"));
	}
	buffer_printf(&message,
		      "%s\nA variable that is no secret can be set again with \"secret\": false "
		      "(--not-secret).",
		      json_array_size(finds) > TELLTALE_FINDS_MAX ? "\n  and more" : "");
	call_fail_with(call, &(struct failure){ FAULT_CONFLICT, message.data, .paths = paths });
}

static int put_row(struct sharing *sharing, const uint8_t hash[SECRET_HASH_SIZE], struct error *err)
{
	struct call *call = sharing->call;
	int is_put = share_rows_put(call->core->store, sharing->result->name, sharing->source->name,
				    hash, &sharing->shared, err);

	if (!is_put)
		return fault_set(err, FAULT_CONFLICT, "the snapshot was deleted in the meantime");
	return is_put < 0 || access_rows_note(call->core->store, &call->caller, ACCESS_SHARE_CODE,
					      sharing->source->name, "", err) < 0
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
	int had_one = share_rows_of_snapshot(store, sharing->source->name, earlier, &err);

	if (had_one < 0 ||
	    (!had_one && quota_admit_disk(store, call->caller.account.serial,
					  sharing->shared.disk_mib, &err) < 0) ||
	    store_atomically(store, &err, put_row(sharing, hash, &err)) < 0)
		return call_fail(call, &err);
	if (had_one)
		hold_remove_when_free(call->core->node, PATH_SNAPSHOTS, earlier);
	call_give(call, json_pack("{ss}", "code", code));
	return true;
}

static void free_sharing(struct sharing *sharing)
{
	hold_release(&sharing->result);
	hold_release(&sharing->source);
	event_free(sharing->timer);
	json_decref(sharing->secrets);
	json_decref(sharing->order.finds);
	buffer_free(&sharing->choices);
	telltales_free(&sharing->telltales);
	spec_free(&sharing->original);
	spec_free(&sharing->shared);
	spec_free(&sharing->spec);
	call_release(sharing->call);
	free(sharing);
}

static void on_done(struct job *job, const struct error *failure)
{
	struct sharing *sharing = container_of(job, struct sharing, job);
	struct call *call = sharing->call;

	call->core->importing--;
	if (json_array_size(sharing->order.finds))
		refuse_for_finds(call, sharing->order.finds);
	else if (failure)
		call_fail(call, failure);
	sharing->result->doomed = call->is_answered || !keep(sharing);
	free_sharing(sharing);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct sharing *sharing = context;

	if (sharing->call->core->stopping || sharing->call->is_answered)
		machine_kill(&sharing->machine);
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

/* Takes the choices and the secrets over. */
static void begin(struct call *call, const struct snapshot_row *snapshot, struct buffer *choices,
		  json_t *secrets)
{
	struct sharing *sharing = xcalloc(1, sizeof(*sharing));
	struct core *core = call->core;
	uint64_t base_mib = ALIGN_UP(core->host->kit.base_image_bytes, MIB) / MIB;
	char id[MACHINE_ID_SIZE];

	random_hex(id, MACHINE_ID_DIGITS);
	*sharing = (struct sharing){ { work, .done = on_done },
				     call_keep(call),
				     hold_take(core->node, PATH_SNAPSHOTS, snapshot->id),
				     hold_take(core->node, PATH_SNAPSHOTS, id),
				     spec_copy(&snapshot->spec),
				     .secrets = secrets,
				     *choices,
				     .timer = timer_new_repeating(on_timer, sharing, CHECK_MS) };
	*choices = (struct buffer){ 0 };
	telltales_init(&sharing->telltales);
	describe_copy(&sharing->shared, &snapshot->spec, base_mib);
	sharing->order = (struct scrub_order){ sharing->source->name,	 sharing->result->name,
					       sharing->shared.disk_mib, &sharing->choices,
					       &sharing->telltales,	 json_array() };
	spec_init(&sharing->spec);
	sharing->spec.network.mode = NET_NONE;
	sharing->spec.disk_mib = base_mib;
	random_hex(sharing->machine_id, MACHINE_ID_DIGITS);
	sharing->machine =
		(struct machine){ core->node, sharing->machine_id, &sharing->spec, .pidfd = -1 };
	core->importing++;
	job_start(&sharing->job);
}

void op_share_snapshot(struct call *call)
{
	int64_t account = call->caller.account.serial;
	autosnapshot struct snapshot_row row = { 0 };
	autobuffer struct buffer choices = { 0 };
	struct core *core = call->core;
	struct error err;
	json_t *secrets;

	for_each_text(path, given(call->input, "leaveOut"))
		wire_put_text(&choices, WIRE_TAG_LEAVE_OUT, path);
	for_each_text(path, given(call->input, "keep"))
		wire_put_text(&choices, WIRE_TAG_KEEP, path);
	if (!find_snapshot(call, text_field(call->input, "snapshot"), &row))
		return;
	if (choices.len > CHOICES_BYTES_MAX)
		call_refuse_field(call, "leaveOut",
				  "and \"keep\" have over 1 MiB of paths; name folders instead");
	else if (!*row.name)
		call_refuse(call, FAULT_CONFLICT,
			    "only a named snapshot can be shared; save one first");
	else if (core->importing >= IMPORTS_AT_ONCE)
		call_refuse(call, FAULT_UNAVAILABLE,
			    "%d imports and shares are running already; wait for one to end",
			    IMPORTS_AT_ONCE);
	else if (quota_admit_disk(core->store, account, row.spec.disk_mib, &err) < 0 ||
		 !(secrets = environment_rows_sealed(
			   core->store, account, caller_reach(&call->caller).environments, &err)))
		call_fail(call, &err);
	else
		begin(call, &row, &choices, secrets);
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
