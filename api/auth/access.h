/*
 * The access that a key has given out: other keys, passes, shells, SSH keys, hosted ports, share
 * codes and webhooks. All of it ends when the key is revoked.
 */
#pragma once

#include "api/daemon.h"

/* Stored. Each has a subject, and some a holder, which is a sandbox or a snapshot of one. */
enum access_kind {
	ACCESS_KEY = 1,		  /* by its id: one whose secret it was told, but did not make */
	ACCESS_SHELL = 2,	  /* a command's id, and the holder */
	ACCESS_SSH_KEY = 3,	  /* the user, a space and the public key; and the holder */
	ACCESS_HOSTED_PORT = 4,	  /* its label, and the holder */
	ACCESS_SHARE_CODE = 5,	  /* the snapshot's id */
	ACCESS_WEBHOOK = 6,	  /* its id */
	ACCESS_RECOVERY_CODE = 7, /* the id of an operator's account that is closed */
};

/* Puts it down to the request's key. holder may be "". */
int access_note(sqlite3 *db, const struct exchange *exchange, enum access_kind kind,
		const char *subject, const char *holder, struct error *err);
/* That key if it is another account's, or else the nearest such key that it stems from; or "". */
int access_find_sponsor(sqlite3 *db, const char *key_id, int64_t account,
			char sponsor[MACHINE_ID_SIZE], struct error *err);
void access_forget_shell(sqlite3 *db, const char *command_id, const char *sandbox_id);
/* What is inside a guest is in its copies too. */
int access_copy(sqlite3 *db, const char *from_holder, const char *to_holder, struct error *err);
/* Drops the rows of what no longer exists. */
void access_tidy(struct daemon *daemon);

/* What would end with the key, as the API lists it; or NULL. */
json_t *access_list(struct daemon *daemon, const char *key_id, struct error *err);
/* For within a transaction. Removes the key and all of that; call access_settle afterwards. */
int access_revoke_key(sqlite3 *db, const char *key_id, struct error *err);
/* Has the shells of a sign-in hung up. Likewise. */
int access_end_pass(sqlite3 *db, const char *pass_id, struct error *err);
/* Brings connections and guests into line with what has been revoked. */
void access_settle(struct daemon *daemon);
