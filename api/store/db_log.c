#include "api/store/db_log.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>

#include "api/base/job.h"
#include "api/base/loop.h"
#include "api/model/paths.h"
#include "api/store/sqlite.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"

#define CHECKPOINT_PAGES 1000
/* A reader from outside would hold a checkpoint up, and with that every change. */
#define PATIENCE_MS 20

struct db_log {
	/* Changes are counted as owed, as committed, and as synced. */
	uint64_t owed, being_synced;
	_Atomic uint64_t committed, synced;
	atomic_bool is_in_doubt;
	struct event *timer;
	struct job sync, checkpoint;
	bool is_syncing, is_checkpointing;
	struct waiters waiters, next_waiters;

	sqlite3 *db; /* a connection for jobs */
	pthread_mutex_t lock;
};

static int empty(struct db_log *log);

static int sync_up_to(struct db_log *log, uint64_t count, struct error *err)
{
	if (log->synced >= count)
		return 0;

	autoclose int fd = open(PATH_DB "-wal", O_RDONLY | O_CLOEXEC);

	if (fd < 0 || fdatasync(fd) < 0) {
		log->is_in_doubt = true;
		return error_set(err, errno, "sync the database");
	}
	/* No later sync writes the pages that have failed, so they are moved to the database. */
	if (log->is_in_doubt && empty(log) < 0)
		return error_set(err, EIO, "sync the database");
	log->is_in_doubt = false;
	for (uint64_t before = log->synced; before < count;)
		if (atomic_compare_exchange_weak(&log->synced, &before, count))
			break;
	return 0;
}

int store_sync(struct store *store, struct error *err)
{
	return store->log ? sync_up_to(store->log, store->log->committed, err) : 0;
}

static int sync_for_waiters(struct job *job, struct error *err)
{
	struct db_log *log = container_of(job, struct db_log, sync);

	return sync_up_to(log, log->being_synced, err);
}

static void on_synced(struct job *job, const struct error *failure)
{
	struct db_log *log = container_of(job, struct db_log, sync);

	if (failure)
		log_line("%s", failure->text);
	waiters_finish(&log->waiters, failure);
	log->is_syncing = false;
	if (log->owed > log->being_synced || !LIST_EMPTY(&log->next_waiters))
		timer_set(log->timer, 0);
}

/* One sync serves all the changes that were made during the last. */
static void start_sync(evutil_socket_t fd, short what, void *context)
{
	struct db_log *log = context;

	if (log->is_syncing)
		return;
	for (struct waiter *waiter; (waiter = LIST_FIRST(&log->next_waiters));) {
		waiter_cancel(waiter);
		waiters_add(&log->waiters, waiter);
	}
	log->is_syncing = true;
	log->being_synced = log->owed;
	log->sync = (struct job){ .work = sync_for_waiters, .done = on_synced };
	job_start(&log->sync);
}

void db_log_owe_sync(struct db_log *log)
{
	log->owed++;
	timer_set(log->timer, 0);
}

void db_log_note_commit(struct db_log *log)
{
	log->committed = log->owed;
}

void store_await_sync(struct store *store, struct waiter *waiter)
{
	struct db_log *log = store->log;

	if (!log || log->synced == log->owed) {
		waiter->on_done(waiter, NULL);
	} else if (log->is_syncing && log->being_synced == log->owed) {
		waiters_add(&log->waiters, waiter);
	} else {
		waiters_add(&log->next_waiters, waiter);
		timer_set(log->timer, 0);
	}
}

/*
 * Only the second step keeps the loop from writing, and by then little is left to move. The first
 * change in an empty log syncs its header, so that is made here too.
 */
static int empty(struct db_log *log)
{
	struct error ignored;

	pthread_mutex_lock(&log->lock);
	sqlite3_wal_checkpoint_v2(log->db, "main", SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
	int result =
		sqlite3_wal_checkpoint_v2(log->db, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);

	if (result == SQLITE_OK)
		sqlite_execute(log->db, "PRAGMA application_id = 0", &ignored);
	pthread_mutex_unlock(&log->lock);
	return result == SQLITE_OK ? 0 : -1;
}

int store_empty_log(struct store *store)
{
	return store->log ? empty(store->log) : 0;
}

static int checkpoint(struct job *job, struct error *err)
{
	empty(container_of(job, struct db_log, checkpoint));
	return 0;
}

static void on_checkpointed(struct job *job, const struct error *failure)
{
	container_of(job, struct db_log, checkpoint)->is_checkpointing = false;
}

/* In place of SQLite's own, which would make the checkpoint then and there. */
static int on_log_grown(void *context, sqlite3 *db, const char *name, int pages)
{
	struct db_log *log = context;

	if (pages >= CHECKPOINT_PAGES && !log->is_checkpointing) {
		log->is_checkpointing = true;
		log->checkpoint = (struct job){ .work = checkpoint, .done = on_checkpointed };
		job_start(&log->checkpoint);
	}
	return SQLITE_OK;
}

struct db_log *db_log_open(sqlite3 *db, struct error *err)
{
	struct db_log *log = xcalloc(1, sizeof(*log));

	/* The last daemon may have died before a sync, and a reader may keep the log from being
	 * emptied. */
	*log = (struct db_log){ .owed = 1,
				.committed = 1,
				.timer = timer_new(start_sync, log),
				.lock = PTHREAD_MUTEX_INITIALIZER };
	if (sqlite_connect(&log->db, err) < 0) {
		db_log_close(log);
		return NULL;
	}
	sqlite3_busy_timeout(log->db, PATIENCE_MS);
	sqlite3_wal_hook(db, on_log_grown, log);
	empty(log);
	return log;
}

void db_log_close(struct db_log *log)
{
	if (!log)
		return;
	sqlite3_close(log->db);
	event_free(log->timer);
	free(log);
}
