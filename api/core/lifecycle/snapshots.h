/* Snapshots that are kept. Their copies hold links and reflinks, so removing one harms none. */
#pragma once

#include "api/core/core.h"
#include "api/store/store.h"

struct order;

/* For a folder that is complete. With no name it is automatic, and the oldest of those go. */
int snapshots_add(struct core *core, const struct sandbox_row *sandbox, const struct order *order,
		  bool has_memory, struct error *err);
int snapshots_remove(struct core *core, const char *id, struct error *err);
int shares_remove(struct core *core, const char *id, struct error *err);
/* Removes all but the newest of a sandbox's automatic ones. */
void snapshots_prune(struct core *core, const char *sandbox_id, uint64_t kept);
/* Gives the spec the latest version if an upgrade asks for that. 1 if it has lost a secret; 0; -1.
 */
int spec_upgrade(struct store *store, int64_t account, struct sandbox_spec *spec,
		 struct error *err);
bool snapshots_has_mark(struct core *core, const char *id, const char *mark);
