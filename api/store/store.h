/*
 * The database. A change survives a crash of the daemon as soon as its call returns. Those that
 * must survive a power cut too are synced by a job, for which store_await_sync waits.
 *
 * A function that looks for a row gives 1, 0 if there is none, or -1. A name that is taken is
 * FAULT_NAME_TAKEN. Only the event loop calls the store, unless it says otherwise.
 *
 * A cluster's database is PostgreSQL. There a change is synced when its call returns, and any call
 * may fail with FAULT_PASSING, after which a change may or may not have been made.
 */
#pragma once

#include <jansson.h>

#include "api/base/waiter.h"
#include "lib/net/cidr.h"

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

/* A cluster's. Both keep their texts. The first has no connection until store_tend has made one. */
struct store *store_open_shared(const char *url, const char *cluster_id, const char *node_id);
/* One that blocks, for use off the loop. */
struct store *store_connect(const char *url, const char *node_id, struct error *err);
bool store_is_shared(const struct store *store);

enum contact {
	CONTACT_NONE,
	CONTACT_NEW, /* anything may have changed since the last */
	CONTACT_KEPT,
};

/* To be called a few times a second. */
enum contact store_tend(struct store *store);
/* Why there is no contact, or "". */
const char *store_trouble(const struct store *store);
/* Fails unless this node has heard of all that others had changed a second ago. */
int store_require_contact(struct store *store, struct error *err);
/* Whether another node has changed access, secrets or settings since the last call. */
bool store_take_news(struct store *store);
/* That which the database sees of this machine. */
struct cidr store_own_address(const struct store *store);

/*
 * On one machine, nothing comes between a check and the change that follows from it. These make
 * that so among nodes, until the loop goes on or store_unlock is called.
 */
int store_lock(struct store *store, const char *topic, struct error *err);
int store_lock_account(struct store *store, int64_t account, struct error *err);
void store_unlock(struct store *store);

/* Gives a job the store that jobs take turns with. */
struct store *store_borrow(struct store *store);
void store_give_back(struct store **lent);
#define autoborrowed __attribute__((cleanup(store_give_back)))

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
