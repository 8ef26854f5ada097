#pragma once

#include "api/model/objects/rows.h"
#include "api/store/store.h"

/* Gives it its id and its time. */
int key_rows_insert(struct store *store, struct key_row *row, const uint8_t hash[SECRET_HASH_SIZE],
		    struct error *err);
/*
 * For within a transaction. Gives it this secret and the row's times. Its earlier secret goes on
 * as a key that it has made until old_ends_ns, or with 0 ends at once.
 */
int key_rows_replace(struct store *store, const struct key_row *row,
		     const uint8_t hash[SECRET_HASH_SIZE], uint64_t old_ends_ns, struct error *err);
int key_rows_by_hash(struct store *store, const uint8_t hash[SECRET_HASH_SIZE], struct key_row *row,
		     struct error *err);
int key_rows_get(struct store *store, const char *id, struct key_row *row, struct error *err);
int key_rows_find(struct store *store, int64_t account, const char *id_or_name, struct key_row *row,
		  struct error *err);
int key_rows_list(struct store *store, int64_t account, struct page *page, struct error *err);
int64_t key_rows_count(struct store *store, int64_t account, struct error *err);
int64_t key_rows_was_revoked(struct store *store, const uint8_t hash[SECRET_HASH_SIZE],
			     struct error *err);

/* Of the secret that was in the state folder at the last start. */
int64_t key_rows_is_owners(struct store *store, const uint8_t hash[SECRET_HASH_SIZE],
			   struct error *err);
int key_rows_note_owners(struct store *store, const uint8_t hash[SECRET_HASH_SIZE],
			 struct error *err);
/* The ids of the owner's keys of this name that have another secret. */
json_t *key_rows_other_owners(struct store *store, const char *name,
			      const uint8_t hash[SECRET_HASH_SIZE], struct error *err);
