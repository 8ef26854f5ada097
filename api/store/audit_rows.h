/* The audit log. On a full disk it goes without, since the reserve is for changes. */
#pragma once

#include "api/model/objects/caller.h"
#include "api/store/store.h"

struct period {
	int64_t from_ns, to_ns;
};

/* Gives its serial, 0 if it only counts as a repeat of its sandbox's last such request, or -1. */
int64_t audit_rows_insert(struct store *store, const struct caller *caller, const char *peer,
			  const char *action, struct error *err);
int audit_rows_complete(struct store *store, const struct audit_outcome *outcomes, size_t count,
			struct error *err);
/* In the log of the key's account, or else in the first operator's. */
void audit_rows_insert_refusal(struct store *store, const uint8_t hash[SECRET_HASH_SIZE],
			       const char *peer, const char *action);
int audit_rows_insert_by_retention(struct store *store, int64_t account, const char *action,
				   const char *id, const char *name, struct error *err);
int audit_rows_list(struct store *store, int64_t account, struct period period, struct page *page,
		    struct error *err);

/* Seconds since 1970 for a date, or a time as in RFC 3339; or -1. */
int64_t store_parse_time(const char *text);
