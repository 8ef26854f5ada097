/* Snapshots that are kept. Their copies hold links and reflinks, so removing one harms none. */
#pragma once

#include "api/daemon.h"
#include "api/store/snapshot_rows.h"

/* For a folder that is complete. With no name it is automatic, and the oldest of those go. */
int snapshots_add(struct daemon *daemon, const struct sandbox_row *sandbox, const char *id,
		  const char *name, bool has_memory, struct error *err);
int snapshots_remove(struct daemon *daemon, const char *id, struct error *err);
/* Removes all but the newest of a sandbox's automatic ones. */
void snapshots_prune(struct daemon *daemon, const char *sandbox_id, uint64_t kept);
/* Sets EEXIST. */
int snapshots_refuse_name(const char *name, struct error *err);
/* Its memory did, and is deleted for that. Its disk may. */
bool snapshots_hold_removed_secrets(const char *id);
/* For one whose memory holds a removed secret: marks it, and deletes that memory. */
int snapshots_drop_memory(struct daemon *daemon, const char *id, struct error *err);
/* At the daemon's start, for those that are marked and still have theirs. */
void snapshots_drop_stale_memories(struct daemon *daemon);
