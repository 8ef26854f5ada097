/*
 * A pass lets a browser act for a key: a sign-in to the dashboard, or a link to a desktop. It ends
 * with that key, and with its sandbox if it has one. Of its secret, only the hash is stored.
 */
#pragma once

#include "api/auth/secret.h"
#include "api/model/helper_protocol.h"
#include "api/store/db.h"

/* Stored. */
enum pass_kind {
	PASS_SIGN_IN_LINK = 1,
	PASS_SIGNED_IN = 2,
	PASS_DESKTOP = 3
};

struct pass_row {
	char id[MACHINE_ID_SIZE];
	enum pass_kind kind;
	char key_id[MACHINE_ID_SIZE];
	char sandbox_id[MACHINE_ID_SIZE]; /* empty for a sign-in */
	char peer[48];			  /* where a sign-in's link was opened */
	uint64_t created_ns, expires_ns;
};

/* Gives it its id, and drops those that expired before it was made. */
int pass_rows_insert(sqlite3 *db, struct pass_row *row, const uint8_t hash[SECRET_HASH_SIZE],
		     struct error *err);
/* Stores its kind and its peer, with a new secret. */
int pass_rows_update(sqlite3 *db, const struct pass_row *row, const uint8_t hash[SECRET_HASH_SIZE],
		     struct error *err);
int pass_rows_delete(sqlite3 *db, const char *id, struct error *err);

/* As db_step. */
int pass_rows_by_hash(sqlite3 *db, const uint8_t hash[SECRET_HASH_SIZE], struct pass_row *row,
		      struct error *err);
int pass_rows_get(sqlite3 *db, const char *id, struct pass_row *row, struct error *err);
/* With like's sandbox; or if it has none, the sign-ins of its key. The first column is the cursor.
 */
sqlite3_stmt *pass_rows_after(sqlite3 *db, const struct pass_row *like, uint64_t now_ns,
			      int64_t cursor, struct error *err);
void pass_rows_read(sqlite3_stmt *statement, struct pass_row *row);
