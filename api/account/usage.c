#include "api/account/usage.h"

#include "lib/base/log.h"

#define INSERT                                                                             \
	"INSERT INTO usage (account, sandbox_id, cpus, memory_mib, disk_mib, started_ns, " \
	"ended_ns) "
#define WENT_DOWN "max(since_ns, (SELECT value FROM node WHERE name = 'alive_ns'))"

struct downtime {
	sqlite3 *db;
	const char *sandbox_id;
};

/* It is temporary, and so is part of this program rather than of the stored format. */
int usage_start(sqlite3 *db, struct error *err)
{
	return db_execute(db,
			  "CREATE TEMP TRIGGER meter AFTER UPDATE OF state ON main.sandboxes "
			  "WHEN old.state NOT IN (new.state, 'creating', 'deleting') BEGIN " INSERT
			  "SELECT old.account, old.id, " SQL_HELD_BY(
				  "old") ", old.since_ns, new.since_ns; END",
			  err);
}

void usage_note_alive(sqlite3 *db)
{
	struct error ignored;

	db_execute(db,
		   "UPDATE node SET value = now_ns() WHERE name = 'alive_ns' AND EXISTS (SELECT 1 "
		   "FROM sandboxes)",
		   &ignored);
}

static int record_downtime(void *context, struct error *err)
{
	static const char *const steps[] = {
		INSERT "SELECT account, id, " SQL_HELD_BY("s") ", since_ns, " WENT_DOWN
							       " FROM sandboxes s WHERE id = ?",
		INSERT "SELECT account, id, 0, 0, spec ->> '$.diskMib', " WENT_DOWN
		       ", now_ns() FROM sandboxes WHERE id = ?",
		"UPDATE sandboxes SET since_ns = now_ns() WHERE id = ?",
	};
	const struct downtime *downtime = context;

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		if (db_commit(db_query(downtime->db, err, steps[i], "t", downtime->sandbox_id),
			      false, err) < 0)
			return -1;
	return 0;
}

void usage_note_downtime(sqlite3 *db, const char *sandbox_id)
{
	struct error err;

	if (db_atomically(db, false, record_downtime, &(struct downtime){ db, sandbox_id }, &err) <
	    0)
		log_line("sandbox %s: %s", sandbox_id, err.text);
}
