/* What the store needs of a database. sqlite.c and postgres.c each supply it. */
#pragma once

#include "api/store/postgres.h"
#include "api/store/store.h"

#define VALUES_MAX 24

struct store {
	const struct engine *engine;
	/* Only one of these two is there. */
	struct sqlite3 *db;
	struct postgres *postgres;
	struct db_log *log; /* with the first */

	unsigned depth;	 /* of transactions */
	bool is_freeing; /* the latest one frees space or ends access */
	bool has_webhooks;
	uint64_t storage_mib, access_changes;
	int64_t changed;  /* rows, by the last change */
	int64_t returned; /* the first column of its last RETURNING, or 0 */
};

enum change {
	QUICK = 0,
	DURABLE = 1 << 0,
	FREEING = 1 << 1,	/* most of the reserve is kept for these */
	OF_ACCESS = 1 << 2,	/* it is to a key or an account */
	EXPENDABLE = 1 << 4,	/* it gets none of the reserve */
	FOR_ALL_NODES = 1 << 3, /* they must act on it, as they do on the last */
};

/* A parameter. Its type is a letter of db_query's. */
struct value {
	char type;
	int64_t number;
	const void *data;
};

enum column_kind {
	COLUMN_NULL,
	COLUMN_INTEGER,
	COLUMN_REAL,
	COLUMN_TEXT,
};

/* An engine's own struct begins with this. The last two may be set until the first step. */
struct query {
	struct store *store;
	unsigned change;
	uint64_t limit; /* no more rows are read than this; 0: all */
};

struct engine {
	int (*begin)(struct store *store, struct error *err);
	int (*commit)(struct store *store, struct error *err);
	void (*roll_back)(struct store *store);

	/* It copies the values. */
	struct query *(*open)(struct store *store, const char *sql, const struct value *values,
			      unsigned count, struct error *err);
	/* 1 for a row, 0 at the end, or -1. */
	int (*step)(struct query *query, struct error *err);
	int64_t (*changed)(struct query *query);
	void (*close)(struct query *query);

	int (*columns)(struct query *query);
	const char *(*name)(struct query *query, int column);
	enum column_kind (*kind)(struct query *query, int column);
	int64_t (*integer)(struct query *query, int column);
	const char *(*text)(struct query *query, int column); /* or NULL */
	size_t (*bytes)(struct query *query, int column);
};
