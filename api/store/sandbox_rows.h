/* What is stored of each sandbox. */
#pragma once

#include <jansson.h>

#include "api/helper/protocol.h"
#include "api/sandbox/options.h"
#include "api/store/db.h"

#define SANDBOX_NAME_MAX 63

enum sandbox_state {
	SANDBOX_CREATING, /* not acknowledged yet, so a restart deletes it */
	SANDBOX_RUNNING,  /* or to be made so by the next daemon */
	SANDBOX_STOPPED,
	SANDBOX_CRASHED,
	SANDBOX_DELETING,
};

struct sandbox_row {
	int64_t serial;
	char id[MACHINE_ID_SIZE];
	int64_t account;
	char name[SANDBOX_NAME_MAX + 1]; /* empty if it has none */
	char image[64];
	unsigned cpus;
	uint64_t memory_mib;
	json_t *env; /* an object of strings; the row holds a reference */
	char machine_id[33];
	bool cold;
	bool ephemeral; /* it ends with the request that made it */
	struct sandbox_options options;
	unsigned walls; /* of its latest monitor */
	enum sandbox_state state;
	char state_reason[1024];
	uint64_t created_ns;
};

const char *sandbox_state_name(enum sandbox_state state);
void sandbox_row_free(struct sandbox_row *row);

/* A name that is taken is EEXIST. */
int sandbox_rows_insert(sqlite3 *db, const struct sandbox_row *row, struct error *err);
/* Stores the state, its reason and the walls. A sandbox that is being deleted gives up its name. */
int sandbox_rows_update(sqlite3 *db, const struct sandbox_row *row, struct error *err);
int sandbox_rows_delete(sqlite3 *db, const char *id, struct error *err);

/* These give statements for sandbox_rows_next. The first two hide what is being deleted. */
sqlite3_stmt *sandbox_rows_find(sqlite3 *db, int64_t account, const char *id_or_name,
				struct error *err);
sqlite3_stmt *sandbox_rows_page(sqlite3 *db, int64_t account, int64_t after_serial, int64_t limit,
				struct error *err);
sqlite3_stmt *sandbox_rows_all(sqlite3 *db, struct error *err);
/* As db_step. */
int sandbox_rows_next(sqlite3_stmt *statement, struct sandbox_row *row, struct error *err);
