/* Who is behind a request. */
#pragma once

#include "api/auth/scopes.h"
#include "api/daemon.h"
#include "api/store/account_rows.h"
#include "api/store/sandbox_rows.h"

/* The code of a failure that is owed to the caller's rights or quotas. */
#define CALLER_REFUSED EKEYREJECTED

struct caller {
	struct account_row account;
	struct key_row key;
	char inside[MACHINE_ID_SIZE];  /* the sandbox whose vsock carried the request, if any */
	char pass_id[MACHINE_ID_SIZE]; /* what a browser showed in place of the key, if anything */
	uint64_t pass_expires_ns;
	const struct tool_rules *tool_rules; /* only for an MCP tool, or for executed code */
};

/* 1 for a key that is valid now, 0 for any other text, or -1. */
int caller_from_key(struct daemon *daemon, const char *secret, struct caller *caller,
		    struct error *err);
int caller_from_key_id(struct daemon *daemon, const char *id, struct caller *caller,
		       struct error *err);
/* Call it whenever a key or an account changes. */
void callers_forget(void);

bool caller_has_scopes(const struct caller *caller, unsigned scopes);
/* Whoever is no tool needs none. */
bool caller_has_leave(const struct caller *caller, enum tool_leave leave);
struct reach caller_reach(const struct caller *caller);
/* A sandbox of its account, or a snapshot of that sandbox. */
bool caller_reaches(const struct caller *caller, const char *sandbox_id,
		    const struct sandbox_spec *spec);

/* Makes the key "first", and revokes any earlier one: all scopes, and no expiry. Gives its secret.
 */
/* It is for within a transaction. maker is the id of the key that asks, or "". */
char *caller_first_key(sqlite3 *db, const struct account_row *account, const char *maker,
		       struct error *err);
