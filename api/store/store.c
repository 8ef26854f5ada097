#include "api/store/store.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "api/base/loop.h"
#include "api/model/paths.h"
#include "api/model/seal.h"
#include "api/store/db.h"
#include "api/store/db_log.h"
#include "api/store/postgres.h"
#include "api/store/schema.h"
#include "api/store/sqlite.h"
#include "lib/base/clock.h"

#define RESERVE_SIZE (8 * MIB)
#define RESERVE_PIECE (128 * KIB)
#define RESERVE_FOR_FREEING (6 * MIB)

void store_reserve_space(void)
{
	autoclose int fd = open(PATH_DB_RESERVE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (fd >= 0 && lseek(fd, 0, SEEK_END) < (off_t)RESERVE_SIZE)
		fallocate(fd, 0, 0, RESERVE_SIZE);
}

/* A piece at a time, because a guest that waits for space takes whatever is left over. */
bool store_make_room(struct store *store, const struct error *failure)
{
	off_t kept = store->is_freeing ? 0 : RESERVE_FOR_FREEING;
	struct stat reserve;

	return failure->code == ENOSPC && store->db && !store->depth &&
	       stat(PATH_DB_RESERVE, &reserve) == 0 && reserve.st_size > kept &&
	       truncate(PATH_DB_RESERVE, MAX(reserve.st_size - (off_t)RESERVE_PIECE, kept)) == 0;
}

int store_begin(struct store *store, struct error *err)
{
	if (store->depth++)
		return 0;
	store->is_freeing = false;
	return store->engine->begin(store, err);
}

int store_end(struct store *store, int result, struct error *err)
{
	if (--store->depth || (result >= 0 && store->engine->commit(store, err) == 0))
		return result;
	store->engine->roll_back(store);
	return -1;
}

uint64_t store_access_changes(const struct store *store)
{
	return store->access_changes;
}

static int migrate(struct store *store, struct error *err)
{
	int version = db_count(store, err, "PRAGMA user_version", ""), newest = 0;

	while (schema_migrations[newest])
		newest++;
	if (version < 0)
		return -1;
	if (version == SCHEMA_MOVED_TO_CLUSTER)
		return error_set(
			err, 0,
			"this state folder is part of a cluster; give --database and --bucket");
	if (version > newest)
		return error_set(err, 0,
				 "the database has version %d, and this sbxd knows only up to %d; "
				 "run the newer sbxd that wrote it",
				 version, newest);
	for (; version < newest; version++) {
		autofree char *sql = xasprintf(
			"PRAGMA synchronous = FULL; BEGIN; %s PRAGMA user_version = %d; COMMIT;"
			"PRAGMA synchronous = NORMAL",
			schema_migrations[version], version + 1);

		if (sqlite_execute(store->db, sql, err) < 0)
			return error_prefix(err, "upgrade to version %d", version + 1);
	}
	return 0;
}

static void sql_now(sqlite3_context *call, int count, sqlite3_value **arguments)
{
	sqlite3_result_int64(call, clock_wall_ns());
}

static void sql_own_node(sqlite3_context *call, int count, sqlite3_value **arguments)
{
	sqlite3_result_text(call, "", 0, SQLITE_STATIC);
}

static void sql_true(sqlite3_context *call, int count, sqlite3_value **arguments)
{
	sqlite3_result_int(call, 1);
}

static void sql_storage_size(sqlite3_context *call, int count, sqlite3_value **arguments)
{
	sqlite3_result_int64(call, ((struct store *)sqlite3_user_data(call))->storage_mib);
}

static void sql_seal(sqlite3_context *call, int count, sqlite3_value **arguments)
{
	const void *bytes = sqlite3_value_blob(*arguments) ?: "";

	sqlite3_result_text(call, seal_bytes(bytes, sqlite3_value_bytes(*arguments)), -1, free);
}

static int check_seal(struct store *store, struct error *err)
{
	autoquery struct query *query =
		db_query(store, err, "SELECT value FROM node WHERE name = 'seal_check'", "");
	autobuffer struct buffer empty = { 0 };

	if (db_step(query, err) < 0)
		return -1;
	if (unseal_bytes(db_text(query, 0), &empty))
		return 0;
	return error_set(err, 0,
			 PATH_SEAL_KEY " in the data folder is not the one that the database was "
				       "written with; restore that one");
}

static int prepare(struct store *store, struct error *err)
{
	if (sqlite_connect(&store->db, err) < 0)
		return -1;
	sqlite3_create_function(store->db, "now_ns", 0, SQLITE_UTF8, NULL, sql_now, NULL, NULL);
	sqlite3_create_function(store->db, "storage_mib", 0, SQLITE_UTF8, store, sql_storage_size,
				NULL, NULL);
	sqlite3_create_function(store->db, "own_node", 0, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL,
				sql_own_node, NULL, NULL);
	sqlite3_create_function(store->db, "is_in_our_care", 1, SQLITE_UTF8, NULL, sql_true, NULL,
				NULL);
	sqlite3_create_function(store->db, "seal", 1, SQLITE_UTF8, NULL, sql_seal, NULL, NULL);
	store_reserve_space();
	if (migrate(store, err) < 0 || check_seal(store, err) < 0 ||
	    !(store->log = db_log_open(store->db, err)))
		return -1;
	store->has_webhooks = db_count(store, err, "SELECT count(*) FROM webhooks", "") != 0;
	return 0;
}

struct store *store_open(uint64_t storage_mib, struct error *err)
{
	struct store *store = xcalloc(1, sizeof(*store));

	*store = (struct store){ &sqlite_engine, .storage_mib = storage_mib };
	if (prepare(store, err) == 0)
		return store;
	store_close(store);
	return NULL;
}

static void close_postgres(struct postgres *postgres)
{
	pg_session_close(&postgres->session);
	pg_session_close(&postgres->next);
	json_decref(postgres->locks);
	if (postgres->unlock_timer)
		event_free(postgres->unlock_timer);
	free(postgres);
}

void store_close(struct store *store)
{
	if (store->postgres && store->postgres->for_jobs) {
		close_postgres(store->postgres->for_jobs->postgres);
		free(store->postgres->for_jobs);
	}
	if (store->postgres) {
		close_postgres(store->postgres);
	} else {
		db_log_close(store->log);
		sqlite_drop_statements();
		sqlite3_close(store->db);
	}
	free(store);
}
