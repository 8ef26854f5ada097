#include "api/core/quota.h"

#include <inttypes.h>

#include "api/store/account_rows.h"

static int admit(struct store *store, const struct account_row *account,
		 const uint64_t wanted[QUOTA_KINDS], struct error *err)
{
	static const char *const units[] = { "sandboxes", "vCPUs", "MiB of memory", "MiB of disk" };
	uint64_t used[QUOTA_KINDS];
	bool is_read = false;

	if (account->state != ACCOUNT_OPEN)
		return fault_set(err, FAULT_FORBIDDEN, "the account is closed");
	for (unsigned i = 0; i <= QUOTA_DISK_MIB; i++) {
		if (!account->quotas[i] || !wanted[i])
			continue;
		if (!is_read && (store_lock_account(store, account->serial, err) < 0 ||
				 account_rows_read_use(store, account->serial, used, err) < 0))
			return -1;
		is_read = true;
		if (used[i] + wanted[i] <= account->quotas[i])
			continue;
		return fault_set(err, FAULT_FORBIDDEN,
				 "the account's quota is %" PRIu64 " %s; it uses %" PRIu64
				 ", and this needs %" PRIu64
				 " more; %s some, or ask the operator for more",
				 account->quotas[i], units[i], used[i], wanted[i],
				 i == QUOTA_CPUS || i == QUOTA_MEMORY_MIB ? "stop" : "delete");
	}
	return 0;
}

int quota_admit_new(struct store *store, const struct account_row *account,
		    const struct sandbox_spec *spec, unsigned count, struct error *err)
{
	uint64_t disks = 1 + (spec->auto_snapshot_ms ? spec->auto_snapshots_kept : 0);
	const uint64_t wanted[QUOTA_KINDS] = {
		count, (uint64_t)count * spec->cpus, count * spec->memory_mib,
		count * (disks * spec->disk_mib + spec->memory_mib)
	};

	return admit(store, account, wanted, err);
}

static int admit_for(struct store *store, int64_t serial, const uint64_t wanted[QUOTA_KINDS],
		     struct error *err)
{
	struct account_row account = { .state = ACCOUNT_ERASED };

	return account_rows_get(store, serial, &account, err) < 0
		       ? -1
		       : admit(store, &account, wanted, err);
}

int quota_admit_resume(struct store *store, const struct sandbox_row *row, struct error *err)
{
	const uint64_t wanted[QUOTA_KINDS] = {
		[QUOTA_CPUS] = row->spec.cpus, [QUOTA_MEMORY_MIB] = row->spec.memory_mib
	};

	return admit_for(store, row->account, wanted, err);
}

int quota_admit_disk(struct store *store, int64_t account, uint64_t mib, struct error *err)
{
	return admit_for(store, account, (const uint64_t[QUOTA_KINDS]){ [QUOTA_DISK_MIB] = mib },
			 err);
}
