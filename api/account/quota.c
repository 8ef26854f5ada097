#include "api/account/quota.h"

#include <inttypes.h>

/*
 * A disk counts at its full size, once more for each automatic snapshot that it may come to have.
 * So does memory, which a stop or a named snapshot writes to the pool.
 */
int quota_read_use(sqlite3 *db, int64_t account, uint64_t used[QUOTA_KINDS], struct error *err)
{
	autofinalize sqlite3_stmt *query = db_query(
		db, err,
		"SELECT count(*), total(iif(is_up, spec ->> '$.cpus', 0)), "
		"total(iif(is_up, spec ->> '$.memoryMib', 0)), "
		"total((spec ->> '$.memoryMib') + (spec ->> '$.diskMib') * (1 + iif(spec ->> "
		"'$.autoSnapshotMs', "
		"spec ->> '$.autoSnapshotsKept', 0))) + "
		"(SELECT total((spec ->> '$.diskMib') + has_memory * (spec ->> '$.memoryMib')) "
		"FROM snapshots WHERE account = ?1 "
		"AND name IS NOT NULL) + "
		"(SELECT total(spec ->> '$.diskMib') FROM shares WHERE account = ?1) + "
		"(SELECT total(details ->> '$.diskBytes') / 1048576 FROM images WHERE "
		"account = ?1) "
		"FROM (SELECT spec, state IN ('creating', 'running', 'paused') AS is_up "
		"FROM sandboxes WHERE account = ?1 AND state != 'deleting')",
		"i", account);

	if (db_step(query, err) < 0)
		return -1;
	for (unsigned i = 0; i <= QUOTA_DISK_MIB; i++)
		used[i] = sqlite3_column_int64(query, i);
	return 0;
}

static int refuse(struct error *err)
{
	err->code = CALLER_REFUSED;
	return -1;
}

static int admit(sqlite3 *db, const struct account_row *account, const uint64_t wanted[QUOTA_KINDS],
		 struct error *err)
{
	static const char *const units[] = { "sandboxes", "vCPUs", "MiB of memory", "MiB of disk" };
	uint64_t used[QUOTA_KINDS];
	bool is_read = false;

	if (account->state != ACCOUNT_OPEN) {
		error_set(err, 0, "the account is closed");
		return refuse(err);
	}
	for (unsigned i = 0; i <= QUOTA_DISK_MIB; i++) {
		if (!account->quotas[i] || !wanted[i])
			continue;
		if (!is_read && quota_read_use(db, account->serial, used, err) < 0)
			return -1;
		is_read = true;
		if (used[i] + wanted[i] <= account->quotas[i])
			continue;
		error_set(err, 0,
			  "the account's quota is %" PRIu64 " %s; it uses %" PRIu64
			  ", and this needs %" PRIu64
			  " more; %s some, or ask the operator for more",
			  account->quotas[i], units[i], used[i], wanted[i],
			  i == QUOTA_CPUS || i == QUOTA_MEMORY_MIB ? "stop" : "delete");
		return refuse(err);
	}
	return 0;
}

int quota_admit_new(sqlite3 *db, const struct account_row *account, const struct sandbox_spec *spec,
		    unsigned count, struct error *err)
{
	uint64_t disks = 1 + (spec->auto_snapshot_ms ? spec->auto_snapshots_kept : 0);
	const uint64_t wanted[QUOTA_KINDS] = {
		count, (uint64_t)count * spec->cpus, count * spec->memory_mib,
		count * (disks * spec->disk_mib + spec->memory_mib)
	};

	return admit(db, account, wanted, err);
}

static int admit_for(sqlite3 *db, int64_t serial, const uint64_t wanted[QUOTA_KINDS],
		     struct error *err)
{
	struct account_row account = { .state = ACCOUNT_ERASED };

	return account_rows_get(db, serial, &account, err) < 0 ? -1
							       : admit(db, &account, wanted, err);
}

int quota_admit_resume(sqlite3 *db, const struct sandbox_row *row, struct error *err)
{
	const uint64_t wanted[QUOTA_KINDS] = {
		[QUOTA_CPUS] = row->spec.cpus, [QUOTA_MEMORY_MIB] = row->spec.memory_mib
	};

	return admit_for(db, row->account, wanted, err);
}

int quota_admit_disk(sqlite3 *db, int64_t account, uint64_t mib, struct error *err)
{
	return admit_for(db, account, (const uint64_t[QUOTA_KINDS]){ [QUOTA_DISK_MIB] = mib }, err);
}
