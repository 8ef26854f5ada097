/* What is stored of each API key. Of the secret, that is only its hash. */
#pragma once

#include "api/auth/secret.h"
#include "api/model/helper_protocol.h"
#include "api/store/db.h"

#define KEY_NAME_MAX 63
#define KEY_LIMITS_MAX 32
/* Ids, each after a space. Empty is no limit, and a space alone allows none. */
#define ID_LIST_SIZE (KEY_LIMITS_MAX * MACHINE_ID_SIZE + 2)

struct key_row {
	char id[MACHINE_ID_SIZE];
	int64_t account;
	char name[KEY_NAME_MAX + 1];
	unsigned scopes;
	char sandboxes[ID_LIST_SIZE], environments[ID_LIST_SIZE];
	char created_by[MACHINE_ID_SIZE]; /* a key, which may be gone */
	uint64_t created_ns, expires_ns;  /* 0: never */
};

/* Gives it its id and its time. A name that is taken is EEXIST. */
int key_rows_insert(sqlite3 *db, struct key_row *row, const uint8_t hash[SECRET_HASH_SIZE],
		    struct error *err);
/*
 * For within a transaction. Gives it this secret and the row's times. Its earlier secret goes on as
 * a key that it has made until old_ends_ns, or with 0 ends at once.
 */
int key_rows_replace(sqlite3 *db, const struct key_row *row, const uint8_t hash[SECRET_HASH_SIZE],
		     uint64_t old_ends_ns, struct error *err);

/* As db_step. */
int key_rows_by_hash(sqlite3 *db, const uint8_t hash[SECRET_HASH_SIZE], struct key_row *row,
		     struct error *err);
int key_rows_get(sqlite3 *db, const char *id, struct key_row *row, struct error *err);
int key_rows_find(sqlite3 *db, int64_t account, const char *id_or_name, struct key_row *row,
		  struct error *err);
/* Its first column is the cursor. */
sqlite3_stmt *key_rows_after(sqlite3 *db, int64_t account, int64_t cursor, struct error *err);
void key_rows_read(sqlite3_stmt *statement, struct key_row *row);
