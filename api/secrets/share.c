#include "api/secrets/share.h"

#include <fcntl.h>

#include "api/account/quota.h"
#include "api/image/import.h"
#include "api/model/paths.h"
#include "api/sandbox/agent_call.h"
#include "api/sandbox/launch.h"
#include "api/secrets/account_secrets.h"
#include "api/store/hold.h"
#include "api/store/pool.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/printable.h"
#include "lib/base/random.h"

#define SHARED_IMAGE "shared"
#define CHECK_MS 500
#define MESSAGE_MAX 800

struct scrub {
	struct job job;
	struct daemon *daemon;
	int64_t account;
	struct share_order order;
	struct buffer fields; /* of the request to the VM's agent */
	struct telltales telltales;
	json_t *finds;
	struct hold *source, *result;
	struct sandbox_spec original;
	struct sandbox_spec shared; /* what a copy gets */
	/* The throw-away VM, which runs the base image. */
	char machine_id[MACHINE_ID_SIZE];
	struct sandbox_spec spec;
	struct machine machine;
	struct waiters waiters;
	struct event *timer;
};

static int on_frame(void *context, const struct wire_frame *frame, struct error *err)
{
	struct scrub *scrub = context;
	struct wire_field path = wire_get(frame, WIRE_TAG_PATH);
	struct wire_field message = wire_get(frame, WIRE_TAG_MESSAGE);
	json_t *what =
		json_array_get(scrub->telltales.labels, wire_get_number(frame, WIRE_TAG_LABEL));

	/* It is about one of the owner's choices. */
	if (frame->type == WIRE_ERROR && wire_get_number(frame, WIRE_TAG_REASON) == WIRE_INVALID &&
	    !wire_get_number(frame, WIRE_TAG_ERRNO)) {
		autofree char *text = printable_bytes(message.data, MIN(message.len, MESSAGE_MAX));

		error_set(err, 0, "%s", text);
		err->code = IMPORT_REFUSED;
		return -1;
	}
	if (frame->type == WIRE_ERROR || frame->type == WIRE_OK)
		return 0;
	if (frame->type != WIRE_ITEM || !what || !path.len || path.len > PATH_MAX ||
	    json_array_size(scrub->finds) > TELLTALE_FINDS_MAX)
		return error_set(err, 0, "its agent sent a frame that makes no sense");
	json_array_append_new(
		scrub->finds,
		json_pack("{so sO}", "path", json_from_bytes(path.data, path.len), "what", what));
	return 0;
}

static int copy_in_vm(struct scrub *scrub, struct error *err)
{
	struct machine *machine = &scrub->machine;
	autoclose int own = -1, snapshot = -1, original = -1, source = -1, target = -1, result = -1;

	if (launch_prepare_disk(machine, err) < 0 ||
	    (own = machine_open_folder(machine, err)) < 0 ||
	    (snapshot = pool_open_folder(PATH_SNAPSHOTS, scrub->source->name, err)) < 0 ||
	    (original = pool_open_file(snapshot, FILE_DISK, O_RDONLY, err)) < 0 ||
	    (source = pool_clone(original, own, "source", err)) < 0 ||
	    (target = pool_clone(machine->host->kit->base_image_fd, own, "target", err)) < 0)
		return -1;
	if (ftruncate(target, scrub->shared.disk_mib * MIB) < 0)
		return error_set(err, errno, "size the disk");
	machine->more_disks = (struct fd_list){ 2, { source, target } };
	if (machine_boot(machine, err) < 0 ||
	    agent_scrub(machine->id, &scrub->fields, &scrub->telltales.all,
			&(struct agent_listener){ on_frame, scrub }, err) < 0)
		return -1;
	if (json_array_size(scrub->finds))
		return error_set(err, 0, "files hold secrets");
	if ((result = pool_create_folder(PATH_SNAPSHOTS, scrub->result->name, err)) < 0)
		return -1;
	return pool_publish(target, result, FILE_DISK, err);
}

static int work(struct job *job, struct error *err)
{
	struct scrub *scrub = container_of(job, struct scrub, job);
	int result = pool_require_room(err)
		?: account_secrets_to_telltales(scrub->order.secrets, &scrub->original, &scrub->telltales, err)
		?: copy_in_vm(scrub, err);

	launch_destroy(&scrub->machine);
	return result < 0 ? error_prefix(err, "scrub the snapshot's disk") : 0;
}

static int store(struct scrub *scrub, struct error *err)
{
	sqlite3 *db = scrub->daemon->db;
	autofree char *spec = spec_serialize(&scrub->shared);
	char earlier[MACHINE_ID_SIZE];
	int had_one = share_of_snapshot(db, scrub->source->name, earlier, err);

	if (had_one < 0 ||
	    (!had_one && quota_admit_disk(db, scrub->account, scrub->shared.disk_mib, err) < 0) ||
	    db_commit(
		    db_query(db, err,
			     "REPLACE INTO shares SELECT ?, s.id, account, ?, ? FROM snapshots s "
			     "JOIN accounts a ON a.id = account WHERE s.id = ? AND state = 'open'",
			     "tbtt", scrub->result->name, scrub->order.hash,
			     sizeof(scrub->order.hash), spec, scrub->source->name),
		    true, err) < 0)
		return -1;
	if (!sqlite3_changes(db)) {
		*err = (struct error){ ECANCELED, "the snapshot was deleted in the meantime" };
		return -1;
	}
	if (had_one)
		hold_remove_when_free(scrub->daemon, PATH_SNAPSHOTS, earlier);
	return 0;
}

static void on_done(struct job *job, const struct error *failure)
{
	struct scrub *scrub = container_of(job, struct scrub, job);
	struct error err = { ECANCELED, "nobody is waiting for the code" };
	struct waiter *waiter = LIST_FIRST(&scrub->waiters);

	if (!failure && (!waiter || store(scrub, &err) < 0))
		failure = &err;
	scrub->result->doomed = failure;
	scrub->daemon->importing--;
	if (waiter && json_array_size(scrub->finds)) {
		waiter_cancel(waiter);
		scrub->order.on_refused(waiter, scrub->finds);
	}
	waiters_finish(&scrub->waiters, failure);
	hold_release(&scrub->result);
	hold_release(&scrub->source);
	event_free(scrub->timer);
	json_decref(scrub->order.secrets);
	json_decref(scrub->finds);
	buffer_free(&scrub->fields);
	telltales_free(&scrub->telltales);
	spec_free(&scrub->original);
	spec_free(&scrub->shared);
	spec_free(&scrub->spec);
	free(scrub);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct scrub *scrub = context;

	if (scrub->daemon->stopping || LIST_EMPTY(&scrub->waiters))
		machine_kill(&scrub->machine);
}

/* Nothing of the owner's but the shape, and the image's own settings. */
static void describe_copy(struct sandbox_spec *shared, const struct sandbox_spec *original,
			  uint64_t disk_mib_min)
{
	spec_init(shared);
	snprintf(shared->image, sizeof(shared->image), SHARED_IMAGE);
	json_object_update(shared->image_config, original->image_config);
	shared->cpus = original->cpus;
	shared->memory_mib = original->memory_mib;
	shared->disk_mib = MAX(original->disk_mib, disk_mib_min);
	shared->init = original->init;
}

void share_begin(struct daemon *daemon, const struct snapshot_row *snapshot,
		 const struct share_order *order, struct waiter *waiter)
{
	struct scrub *scrub = xcalloc(1, sizeof(*scrub));
	uint64_t base_mib = ALIGN_UP(daemon->setup->kit.base_image_bytes, MIB) / MIB;
	char id[MACHINE_ID_SIZE];

	random_hex(id, MACHINE_ID_DIGITS);
	*scrub =
		(struct scrub){ { work, .done = on_done },
				daemon,
				snapshot->account,
				*order,
				.finds = json_array(),
				.original = spec_copy(&snapshot->spec),
				.source = hold_take(daemon, PATH_SNAPSHOTS, snapshot->id),
				.result = hold_take(daemon, PATH_SNAPSHOTS, id),
				.timer = event_new(daemon->base, -1, EV_PERSIST, on_timer, scrub) };
	telltales_init(&scrub->telltales);
	wire_put(&scrub->fields, WIRE_TAG_ENTROPY, scrub->telltales.salt, TELLTALE_SALT_SIZE);
	buffer_append(&scrub->fields, buffer_text(order->choices), order->choices->len);
	describe_copy(&scrub->shared, &snapshot->spec, base_mib);
	spec_init(&scrub->spec);
	scrub->spec.network.mode = NET_NONE;
	scrub->spec.disk_mib = base_mib;
	random_hex(scrub->machine_id, MACHINE_ID_DIGITS);
	scrub->machine =
		(struct machine){ &daemon->host, scrub->machine_id, &scrub->spec, .pidfd = -1 };
	waiters_add(&scrub->waiters, waiter);
	timer_set(scrub->timer, CHECK_MS);
	daemon->importing++;
	job_start(&daemon->jobs, &scrub->job);
}

int share_find(sqlite3 *db, const char *code, char id[MACHINE_ID_SIZE], struct sandbox_spec *spec,
	       struct error *err)
{
	uint8_t hash[SECRET_HASH_SIZE];

	secret_hash(code, hash);

	autofinalize sqlite3_stmt *query = db_query(db, err,
						    "SELECT id, spec FROM shares WHERE hash = ? "
						    "AND snapshot_id IN (SELECT id FROM snapshots)",
						    "b", hash, sizeof(hash));
	int found = db_step(query, err);

	if (found > 0) {
		snprintf(id, MACHINE_ID_SIZE, "%s", db_text(query, 0));
		spec_parse(spec, db_text(query, 1));
	}
	return found;
}

int share_of_snapshot(sqlite3 *db, const char *snapshot_id, char id[MACHINE_ID_SIZE],
		      struct error *err)
{
	autofinalize sqlite3_stmt *query =
		db_query(db, err, "SELECT id FROM shares WHERE snapshot_id = ?", "t", snapshot_id);
	int found = db_step(query, err);

	if (found > 0)
		snprintf(id, MACHINE_ID_SIZE, "%s", db_text(query, 0));
	return found;
}

int share_remove(struct daemon *daemon, const char *id, struct error *err)
{
	if (db_commit_deletion(
		    db_query(daemon->db, err, "DELETE FROM shares WHERE id = ?", "t", id), true,
		    err) < 0)
		return -1;
	hold_remove_when_free(daemon, PATH_SNAPSHOTS, id);
	return 0;
}
