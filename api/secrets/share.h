/*
 * A share is a scrubbed copy of a named snapshot's disk, in a folder among the snapshots, that
 * anybody with its code can start from. A snapshot has one at most.
 */
#pragma once

#include "api/daemon.h"
#include "api/store/snapshot_rows.h"

#define SHARE_PREFIX KEY_PREFIX "share_"
#define SHARE_CODE_MAX 128

struct share_order {
	uint8_t hash[SECRET_HASH_SIZE];
	const struct buffer *choices; /* LEAVE_OUT and KEEP fields */
	json_t *secrets;	      /* from account_secrets_read; the share takes it over */
	/* In place of the waiter's on_done, with a "path" and a "what" for each file with a secret.
	 */
	void (*on_refused)(struct waiter *waiter, json_t *finds);
};

/* waiter is told later; once it is cancelled, so is the share. An earlier one gives way to it. */
void share_begin(struct daemon *daemon, const struct snapshot_row *snapshot,
		 const struct share_order *order, struct waiter *waiter);
/* These two are as db_step, and give the id of its folder. */
int share_find(sqlite3 *db, const char *code, char id[MACHINE_ID_SIZE], struct sandbox_spec *spec,
	       struct error *err);
int share_of_snapshot(sqlite3 *db, const char *snapshot_id, char id[MACHINE_ID_SIZE],
		      struct error *err);
/* Sandboxes that were made from it stay. */
int share_remove(struct daemon *daemon, const char *id, struct error *err);
