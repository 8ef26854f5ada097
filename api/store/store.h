/*
 * The database. A change survives a crash of the daemon as soon as its call returns. Those that
 * must survive a power cut too are synced by a job, for which store_await_sync waits.
 *
 * A function that looks for a row gives 1, 0 if there is none, or -1. A name that is taken is
 * FAULT_NAME_TAKEN. Only the event loop calls the store, unless it says otherwise.
 */
#pragma once

#include <jansson.h>

#include "api/base/waiter.h"

struct store;

/* Brings it up to the newest schema, and refuses one that is newer than this program. */
struct store *store_open(uint64_t storage_mib, struct error *err);
void store_close(struct store *store);

/*
 * Makes all of the expression's changes one, or none if it gives -1. On a full disk it is
 * evaluated again, with space from a reserve.
 */
#define store_atomically(store, err, ...)                                                        \
	({                                                                                       \
		int outcome_;                                                                    \
		do                                                                               \
			outcome_ =                                                               \
				store_end(store, store_begin(store, err) ?: (__VA_ARGS__), err); \
		while (outcome_ < 0 && store_make_room(store, err));                             \
		outcome_;                                                                        \
	})
int store_begin(struct store *store, struct error *err);
int store_end(struct store *store, int result, struct error *err);
bool store_make_room(struct store *store, const struct error *failure);
/* Sets that reserve aside, so that deleting still works on a full disk. For any thread. */
void store_reserve_space(void);

/* waiter is told once all such changes so far are synced, which may be at once. */
void store_await_sync(struct store *store, struct waiter *waiter);
/* The same for a job. */
int store_sync(struct store *store, struct error *err);
/* For a job. The write-ahead log has earlier versions of pages; freed ones are zeroed anyway. */
int store_empty_log(struct store *store);

/* Grows whenever a key or an account changes. */
uint64_t store_access_changes(const struct store *store);

/* Part of a list, oldest first. A listing starts after the cursor, and moves that on. */
struct page {
	uint64_t limit;
	int64_t cursor;
	/* For a list of rows. A list of records needs none. */
	json_t *(*to_json)(void *context, const void *row);
	void *context;
	json_t *items;
	bool has_more;
};
