#include "api/secrets/share.h"

#include "api/account/quota.h"
#include <fcntl.h>

#include "api/sandbox/agent_call.h"
#include "api/sandbox/launch.h"
#include "api/store/hold.h"
#include "api/store/paths.h"
#include "api/store/pool.h"
#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/random.h"

#define SHARED_IMAGE "shared"
#define CHECK_MS 500

struct scrub {
	struct job job;
	struct daemon *daemon;
	int64_t account;
	uint8_t hash[SECRET_HASH_SIZE];
	struct hold *source, *result;
	struct sandbox_spec shared; /* what a copy gets */
	/* The throw-away VM, which runs the base image. */
	char machine_id[MACHINE_ID_SIZE];
	struct sandbox_spec spec;
	struct machine machine;
	struct waiters waiters;
	struct event *timer;
};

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
	if (machine_boot(machine, err) < 0 || agent_ask(machine->id, WIRE_SCRUB, err) < 0 ||
	    (result = pool_create_folder(PATH_SNAPSHOTS, scrub->result->name, err)) < 0)
		return -1;
	return pool_publish(target, result, FILE_DISK, err);
}

static int work(struct job *job, struct error *err)
{
	struct scrub *scrub = container_of(job, struct scrub, job);
	int result = pool_require_room(err) ?: copy_in_vm(scrub, err);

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
			     "tbtt", scrub->result->name, scrub->hash, sizeof(scrub->hash), spec,
			     scrub->source->name),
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

	if (!failure && (LIST_EMPTY(&scrub->waiters) || store(scrub, &err) < 0))
		failure = &err;
	scrub->result->doomed = failure;
	scrub->daemon->importing--;
	waiters_finish(&scrub->waiters, failure);
	hold_release(&scrub->result);
	hold_release(&scrub->source);
	event_free(scrub->timer);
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
		 const uint8_t hash[SECRET_HASH_SIZE], struct waiter *waiter)
{
	struct scrub *scrub = xcalloc(1, sizeof(*scrub));
	uint64_t base_mib = ALIGN_UP(daemon->setup->kit.base_image_bytes, MIB) / MIB;
	char id[MACHINE_ID_SIZE];

	random_hex(id, MACHINE_ID_DIGITS);
	*scrub =
		(struct scrub){ { work, .done = on_done },
				daemon,
				snapshot->account,
				.source = hold_take(daemon, PATH_SNAPSHOTS, snapshot->id),
				.result = hold_take(daemon, PATH_SNAPSHOTS, id),
				.timer = event_new(daemon->base, -1, EV_PERSIST, on_timer, scrub) };
	memcpy(scrub->hash, hash, SECRET_HASH_SIZE);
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
