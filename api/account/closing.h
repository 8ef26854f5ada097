/*
 * Closing, reopening and erasing an account. Each takes effect in one transaction, and the janitor
 * then sees to the sandboxes and the files.
 */
#pragma once

#include "api/auth/caller.h"
#include "lib/base/clock.h"

#define RECOVERY_PREFIX KEY_PREFIX "recover_"
#define REOPENING_NS (NS_PER_S * 30 * 24 * 3600)

/* These change the row too. The wrong state, or the last operator, is EEXIST. */
/* Gives the recovery code. */
char *account_close(struct daemon *daemon, struct account_row *row, const char *maker,
		    struct error *err);
/* These two give the secret of a new first key. maker is the id of the key that asks, or "". */
char *account_reopen(struct daemon *daemon, struct account_row *row, const char *maker,
		     struct error *err);
char *account_renew_first_key(struct daemon *daemon, struct account_row *row, const char *maker,
			      struct error *err);
int account_erase(struct daemon *daemon, struct account_row *row, struct error *err);

int account_require_other_operator(sqlite3 *db, const struct account_row *row, struct error *err);
/* As db_step. */
int account_find_by_code(sqlite3 *db, const char *code, struct account_row *row, struct error *err);
