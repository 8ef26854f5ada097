/*
 * The access that a key has given out: other keys, passes, shells, SSH keys, hosted ports, share
 * codes and webhooks. All of it ends when the key is revoked.
 */
#pragma once

#include "api/model/objects/caller.h"
#include "api/store/store.h"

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

/* Puts it down to the caller's key. holder may be "". Gives its serial if it is new, 0, or -1. */
int64_t access_rows_note(struct store *store, const struct caller *caller, enum access_kind kind,
			 const char *subject, const char *holder, struct error *err);
int access_rows_delete(struct store *store, int64_t serial, struct error *err);
void access_rows_forget_shell(struct store *store, const char *command_id, const char *sandbox_id);
/* What is inside a guest is in its copies too. */
int access_rows_copy(struct store *store, const char *from_holder, const char *to_holder,
		     struct error *err);
/* Drops the rows of what no longer exists, but for holders that are still being made. */
void access_rows_tidy(struct store *store, bool (*is_being_made)(void *context, const char *id),
		      void *context);

/* What would end with the key, as the API lists it; or NULL. */
json_t *access_rows_list(struct store *store, const char *key_id, uint64_t now_ns,
			 struct error *err);
/* Removes the key and all of that. Shells and SSH keys are then to be withdrawn. */
int access_rows_revoke_key(struct store *store, const char *key_id, struct error *err);

/* That key if it is another account's, or else the nearest such key that it stems from; or "". */
int access_rows_find_sponsor(struct store *store, const char *key_id, int64_t account,
			     char sponsor[MACHINE_ID_SIZE], struct error *err);
/* Before an operator's account closes: its recovery code, and its keys elsewhere, end with that. */
int access_rows_hand_on(struct store *store, int64_t account, const char *sponsor,
			struct error *err);
int access_rows_sponsor_of_code(struct store *store, const char *account_id,
				char sponsor[MACHINE_ID_SIZE], struct error *err);

/* Records with a number, kind, subject, holder and isOfSignIn, in the order to withdraw them. */
json_t *access_rows_to_withdraw(struct store *store, struct error *err);
/* After a failure, or it would hold up its sandbox's others for good. */
void access_rows_put_last(struct store *store, int64_t serial);
bool access_rows_have_ssh_key_to_withdraw(struct store *store, const char *sandbox_id);
