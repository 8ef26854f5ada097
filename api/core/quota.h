/* An account's quotas of sandboxes, vCPUs, memory and disk. A refusal is FAULT_FORBIDDEN.
 */
#pragma once

#include "api/model/objects/rows.h"
#include "api/store/store.h"

int quota_admit_new(struct store *store, const struct account_row *account,
		    const struct sandbox_spec *spec, unsigned count, struct error *err);
/* For one that is stopped. It refuses an account that is not open, too. */
int quota_admit_resume(struct store *store, const struct sandbox_row *row, struct error *err);
/* For a snapshot or an image. Likewise. */
int quota_admit_disk(struct store *store, int64_t account, uint64_t mib, struct error *err);
