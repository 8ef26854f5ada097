#include "api/secrets/upgrade.h"

#include "api/model/paths.h"
#include "api/sandbox/snapshots.h"
#include "api/secrets/grant.h"
#include "api/store/pool.h"
#include "api/store/snapshot_rows.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"

struct upgrade {
	LIST_ENTRY(upgrade) link;
	char environment_id[MACHINE_ID_SIZE];
	struct waiters waiters;
};

struct removal {
	sqlite3 *db;
	const struct environment_row *environment;
};

static int store_wish(sqlite3 *db, const struct environment_row *environment, int64_t version,
		      struct error *err)
{
	return db_commit(db_query(db, err, "REPLACE INTO upgrades VALUES (?, ?, ?)", "tii",
				  environment->id, environment->account, version),
			 true, err);
}

int upgrade_begin(struct daemon *daemon, const struct environment_row *environment,
		  struct error *err)
{
	return store_wish(daemon->db, environment, environment->version, err);
}

void upgrade_wait(struct daemon *daemon, const char *environment_id, struct waiter *waiter)
{
	struct upgrade *upgrade = xcalloc(1, sizeof(*upgrade));

	memcpy(upgrade->environment_id, environment_id, MACHINE_ID_SIZE);
	waiters_add(&upgrade->waiters, waiter);
	LIST_INSERT_HEAD(&daemon->upgrades, upgrade, link);
}

static int store_removal(void *context, struct error *err)
{
	const struct removal *removal = context;
	const char *id = removal->environment->id;

	if (db_commit(db_query(removal->db, err, "DELETE FROM environments WHERE id = ?", "t", id),
		      true, err) < 0 ||
	    db_commit(db_query(removal->db, err,
			       "UPDATE accounts SET default_environment = NULL WHERE "
			       "default_environment = ?",
			       "t", id),
		      true, err) < 0)
		return -1;
	return store_wish(removal->db, removal->environment, INT64_MAX, err);
}

int upgrade_to_nothing(struct daemon *daemon, const struct environment_row *environment,
		       struct error *err)
{
	int64_t users = db_number(db_query(daemon->db, err,
					   "SELECT count(*) FROM sandboxes WHERE account = ? AND "
					   "state != 'deleting' AND " SQL_ENVIRONMENT_ID " = ?",
					   "it", environment->account, environment->id),
				  err);

	if (users > 0) {
		error_set(err, 0,
			  "%lld sandboxes have the environment %s; delete them first, or take its "
			  "secrets from them with 'sbx env unset' and 'upgrade'",
			  (long long)users, environment->name);
		err->code = EEXIST;
	}
	return users ? -1
		     : db_atomically(daemon->db, true, store_removal,
				     &(struct removal){ daemon->db, environment }, err);
}

int upgrade_spec(sqlite3 *db, int64_t account, struct sandbox_spec *spec, struct error *err)
{
	autoenvironment struct environment_row latest = { 0 };
	autojson json_t *before = json_incref(spec->environment.grant);
	const char *id = spec->environment.id;
	int64_t wanted = db_number(
		db_query(db, err, "SELECT version FROM upgrades WHERE environment_id = ?", "t", id),
		err);

	if (wanted <= (int64_t)spec->environment.version)
		return wanted < 0 ? -1 : 0;

	int found = environment_rows_find(db, account, id, &latest, err);

	if (found < 0)
		return -1;
	grant_assign(spec, found ? &latest : NULL);
	return grant_loses_secrets(before, spec->environment.grant);
}

/* The memory goes first, so that a crash in between only has that done again. */
int upgrade_snapshot(struct daemon *daemon, const char *id, struct error *err)
{
	autosnapshot struct snapshot_row row = { 0 };
	int found = snapshot_rows_get(daemon->db, id, &row, err);

	if (found <= 0)
		return found;

	int has_lost = upgrade_spec(daemon->db, row.account, &row.spec, err);
	if (has_lost < 0 || (has_lost && snapshots_drop_memory(daemon, id, err) < 0))
		return -1;
	return snapshot_rows_set_spec(daemon->db, id, &row.spec, err);
}

static int64_t count_outdated(sqlite3 *db, const char *id, struct error *err)
{
	return db_number(
		db_query(db, err,
			 "SELECT (SELECT count(*) FROM " SQL_OUTDATED(
				 "sandboxes") " AND u.environment_id = ?1 AND s.state != "
					      "'deleting') + "
					      "(SELECT count(*) FROM " SQL_OUTDATED(
						      "snapshots") " AND u.environment_id = ?1)",
			 "t", id),
		err);
}

void upgrades_settle(struct daemon *daemon, const struct error *failure)
{
	struct error err;

	for (struct upgrade *next, *upgrade = LIST_FIRST(&daemon->upgrades); upgrade;
	     upgrade = next) {
		int64_t left = count_outdated(daemon->db, upgrade->environment_id, &err);

		next = LIST_NEXT(upgrade, link);
		if (left > 0 && !failure && !LIST_EMPTY(&upgrade->waiters))
			continue;
		LIST_REMOVE(upgrade, link);
		waiters_finish(&upgrade->waiters, left < 0 ? &err : left ? failure : NULL);
		free(upgrade);
	}
	/* A sandbox that is being deleted may still be saving a snapshot of the old version. */
	db_commit(
		db_query(
			daemon->db, &err,
			"DELETE FROM upgrades WHERE environment_id NOT IN (SELECT u.environment_id "
			"FROM " SQL_OUTDATED("sandboxes") " UNION SELECT u.environment_id "
							  "FROM " SQL_OUTDATED("snapshots") ")",
			""),
		false, &err);
}
