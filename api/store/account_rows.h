/* What is stored of each account. One that is erased keeps its row, without its name. */
#pragma once

#include "api/model/helper_protocol.h"
#include "api/store/db.h"

#define ACCOUNT_NAME_MAX 63

enum account_state {
	ACCOUNT_OPEN,
	ACCOUNT_CLOSED,
	ACCOUNT_ERASED,
};

enum quota {
	QUOTA_SANDBOXES,
	QUOTA_CPUS,
	QUOTA_MEMORY_MIB,
	QUOTA_DISK_MIB,
	QUOTA_REQUESTS_PER_MINUTE,
	QUOTA_BANDWIDTH_MBIT,
	QUOTA_DISK_BYTES_PER_SECOND,
	QUOTA_DISK_OPS_PER_SECOND,
	QUOTA_KINDS,
};

/* As the API and the database name them. */
extern const char *const quota_names[QUOTA_KINDS];

struct account_row {
	int64_t serial; /* what other rows know it by */
	char id[MACHINE_ID_SIZE];
	char name[ACCOUNT_NAME_MAX + 1];
	enum account_state state;
	uint64_t created_ns, closed_ns;

	bool is_operator;
	uint64_t quotas[QUOTA_KINDS]; /* 0: none */
	bool zero_retention, snapshots_off, monitoring_off;
	char default_environment[MACHINE_ID_SIZE];
};

const char *account_state_name(enum account_state state);
json_t *account_quotas_to_json(const uint64_t quotas[QUOTA_KINDS]);

/* Gives it its ids. A name that is taken is EEXIST. */
int account_rows_insert(sqlite3 *db, struct account_row *row, struct error *err);
/* Stores the second group of fields. */
int account_rows_update(sqlite3 *db, const struct account_row *row, struct error *err);

/* As db_step. */
int account_rows_get(sqlite3 *db, int64_t serial, struct account_row *row, struct error *err);
int account_rows_find(sqlite3 *db, const char *id_or_name, struct account_row *row,
		      struct error *err);
/* Its first column is the cursor. */
sqlite3_stmt *account_rows_after(sqlite3 *db, int64_t cursor, struct error *err);
void account_rows_read(sqlite3_stmt *statement, struct account_row *row);
