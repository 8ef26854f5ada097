/*
 * Closing, reopening and erasing an account. Each takes effect in one transaction, and the janitor
 * then sees to the sandboxes and the files. They change the row too. maker is the id of the key
 * that asks, or "". Those that give a secret leave it to the caller to free.
 */
#pragma once

#include "api/core/core.h"

#define REOPENING_NS (NS_PER_S * 30 * 24 * 3600)

/* Gives the recovery code. */
char *account_close(struct core *core, struct account_row *row, const char *maker,
		    struct error *err);
/* These give the secret of a new key "first", with all scopes and no expiry. */
char *account_found(struct core *core, struct account_row *row, const char *maker,
		    struct error *err);
char *account_reopen(struct core *core, struct account_row *row, const char *maker,
		     struct error *err);
char *account_renew_first_key(struct core *core, struct account_row *row, const char *maker,
			      struct error *err);
int account_erase(struct core *core, struct account_row *row, struct error *err);
/* This node's part in a closing or an erasure. */
void account_cut_visitors(struct core *core, int64_t account);
