/* What is stored of each sandbox. */
#pragma once

#include "api/sandbox/spec.h"
#include "api/store/db.h"
#include "lib/proto/ssh_wire.h"

#define SANDBOX_NAME_MAX 63
#define REQUEST_KEY_MAX 255
#define REQUEST_HASH_DIGITS 64

enum sandbox_state {
	SANDBOX_CREATING, /* not acknowledged yet, so a restart deletes it */
	SANDBOX_RUNNING,  /* or to be made so by the next daemon */
	SANDBOX_PAUSED,
	SANDBOX_STOPPED,
	SANDBOX_CRASHED,
	SANDBOX_DELETING,
};

struct sandbox_row {
	char id[MACHINE_ID_SIZE];
	int64_t account;
	char name[SANDBOX_NAME_MAX + 1]; /* empty if it has none */
	struct sandbox_spec spec;
	char machine_id[33];
	bool ephemeral; /* it ends with the request that made it */
	/* What it is a copy of, if anything. That may be gone. */
	char parent_id[MACHINE_ID_SIZE], snapshot_id[MACHINE_ID_SIZE];
	/* The Idempotency-Key that it was asked for with, and a fingerprint of that request. */
	char request_key[REQUEST_KEY_MAX + 1], request_hash[REQUEST_HASH_DIGITS + 1];
	uint64_t created_ns;
	uint8_t ssh_seed[SSH_KEY_SIZE]; /* of its host key */

	unsigned walls; /* of its latest monitor */
	enum sandbox_state state;
	char state_reason[1024];
	uint64_t expires_ns; /* 0: never */
	uint16_t ssh_port;   /* 0: none */
};

/* What a key is limited to: ids with spaces between them, or NULL for any. */
struct reach {
	const char *sandboxes, *environments;
	const char *tool_key; /* only what tools have made with this key */
};

#define SQL_ENVIRONMENT_ID "(spec ->> '$.environmentId')"
#define SQL_IS_IN_REACH(sandbox_id, sandboxes, environments, tool_key)                             \
	"(" sandboxes " IS NULL OR instr(" sandboxes ", " sandbox_id ")) AND (" environments       \
	" IS NULL OR coalesce(instr(" environments ", " SQL_ENVIRONMENT_ID "), 0)) AND (" tool_key \
	" IS NULL OR spec ->> '$.toolKey' = " tool_key ")"

struct sandbox_filter {
	const char
		*labels; /* a JSON array of [name, value or null for any], which all must match */
	struct reach reach;
};

const char *sandbox_state_name(enum sandbox_state state);
/* A new machine id and host key. */
void sandbox_row_draw_identity(struct sandbox_row *row);
void sandbox_row_free(struct sandbox_row *row);

#define autorow __attribute__((cleanup(sandbox_row_free)))

/* They all have the first one's spec. A name that is taken is EEXIST. */
int sandbox_rows_insert(sqlite3 *db, const struct sandbox_row *rows, unsigned count,
			struct error *err);
/* Stores the last group of fields. A sandbox that is being deleted gives up its name and key. */
int sandbox_rows_update(sqlite3 *db, const struct sandbox_row *row, struct error *err);
int sandbox_rows_set_spec(sqlite3 *db, const char *id, const struct sandbox_spec *spec,
			  struct error *err);
int sandbox_rows_delete(sqlite3 *db, const char *id, struct error *err);

/* These give statements whose first column is the cursor. All but the last hide deleted rows. */
sqlite3_stmt *sandbox_rows_find(sqlite3 *db, int64_t account, const char *id_or_name,
				struct error *err);
sqlite3_stmt *sandbox_rows_by_request(sqlite3 *db, int64_t account, const char *key,
				      struct error *err);
sqlite3_stmt *sandbox_rows_after(sqlite3 *db, int64_t account, int64_t cursor,
				 const struct sandbox_filter *filter, struct error *err);
sqlite3_stmt *sandbox_rows_all(sqlite3 *db, struct error *err);
/* As db_step. */
int sandbox_rows_next(sqlite3_stmt *statement, struct sandbox_row *row, struct error *err);
/* Whichever account it belongs to. Likewise. */
int sandbox_rows_get(sqlite3 *db, const char *id, struct sandbox_row *row, struct error *err);
/* The row that the statement is at. */
void sandbox_rows_read(sqlite3_stmt *statement, struct sandbox_row *row);
