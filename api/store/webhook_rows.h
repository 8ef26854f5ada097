/* Webhooks, and the outbox that has each event once for every webhook that wants it. */
#pragma once

#include "api/store/store.h"

/* events is a JSON array. */
int webhook_rows_insert(struct store *store, const char *id, int64_t account, const char *url,
			const char *events, const char *secret, struct error *err);
int webhook_rows_delete(struct store *store, const char *id, struct error *err);
/* The present secret goes on signing for that long. For within a transaction. */
int webhook_rows_rotate(struct store *store, const char *id, const char *secret,
			uint64_t overlap_ms, struct error *err);
int webhook_rows_enable(struct store *store, const char *id, struct error *err);
/* A record, null if there is none, or NULL. */
json_t *webhook_rows_find(struct store *store, int64_t account, const char *id, struct error *err);
int webhook_rows_list(struct store *store, int64_t account, struct page *page, struct error *err);
int64_t webhook_rows_count(struct store *store, int64_t account, struct error *err);
int64_t webhook_rows_count_old_secrets(struct store *store, const char *id, struct error *err);

/* False only if no account has had one, so that changes can save themselves the next call. */
bool webhook_rows_may_exist(const struct store *store);
/*
 * In the transaction of what it tells of. data has ids only, which no deletion need reach. Gives
 * the number of webhooks that want it.
 */
int outbox_add(struct store *store, int64_t account, const char *type, const json_t *data,
	       struct error *err);
int outbox_list(struct store *store, const char *webhook_id, struct page *page, struct error *err);
/* A record for each webhook's next event, the earliest first; see the query. */
json_t *outbox_next(struct store *store, struct error *err);

/* Whether this node is the one to make that attempt, or -1. Recording its outcome ends the claim.
 */
int outbox_claim(struct store *store, const json_t *next, struct error *err);

struct delivery_outcome {
	int64_t serial, status;
	const char *webhook_id;
	const char *error, *disabled_reason;		    /* or NULL */
	uint64_t due_ns, paused_until_ns, failing_since_ns; /* or 0 */
};

int outbox_record(struct store *store, const struct delivery_outcome *outcome, struct error *err);
