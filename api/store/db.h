/*
 * Queries, for the store's own files. Values only ever reach a database as bound parameters.
 *
 * The SQL is what SQLite and PostgreSQL have in common, with ?N for a parameter and `backticks`
 * around a name. Both have now_ns(), own_node(), iif, instr, hex, randomblob, and min and max of
 * two.
 */
#pragma once

#include "api/model/helper_protocol.h"
#include "api/model/json_values.h"
#include "api/store/engine.h"

void db_release(struct query *query);

static inline void db_finalize(struct query **query)
{
	db_release(*query);
}

#define autoquery __attribute__((cleanup(db_finalize)))

/* types has a letter for each argument: 'i' int64_t, 't' text or NULL, 'h' a secret's hash. */
struct query *db_query(struct store *store, struct error *err, const char *sql, const char *types,
		       ...);
/* 1 for a row, 0 at the end, or -1. A NULL query is a failure that is in err already. */
int db_step(struct query *query, struct error *err);

/* All that follow free the query. The first sets the store's changed and returned. */
int db_commit(struct store *store, unsigned change, struct query *query, struct error *err);
#define db_change(store, change, err, ...) \
	db_commit(store, change, db_query(store, err, __VA_ARGS__), err)
/* Each step may use the text as ?1 and the number as ?2. They end with NULL, and make one change.
 */
int db_change_in_steps(struct store *store, unsigned change, const char *const *steps,
		       const char *text, int64_t number, struct error *err);

/* The first column of the first row, 0 without one, or -1. */
int64_t db_number(struct query *query, struct error *err);
#define db_count(store, err, ...) db_number(db_query(store, err, __VA_ARGS__), err)
/* The same as an id, or "". */
int db_id(struct query *query, char id[MACHINE_ID_SIZE], struct error *err);
/* The first column of every row, as an array; or NULL. */
json_t *db_texts(struct query *query, struct error *err);

typedef void db_reader(struct query *query, void *row);
int db_first(struct query *query, db_reader *read, void *row, struct error *err);

/*
 * A record is an object with a field for each column, by its name. That may start with "time:"
 * for nanoseconds, "json:", "flag:" or "sealed:". A column named serial is left out.
 */
json_t *db_records(struct query *query, struct error *err);
json_t *db_record(struct query *query, struct error *err);
/* The first column is the cursor, and the SQL ends with its order. With no item it lists records.
 */
int db_list(struct query *query, json_t *(*item)(struct query *query, struct page *page),
	    struct page *page, struct error *err);

/* "" for NULL. */
static inline const char *db_text(struct query *query, int column)
{
	return query->store->engine->text(query, column) ?: "";
}

static inline int64_t db_integer(struct query *query, int column)
{
	return query->store->engine->integer(query, column);
}

#define db_copy_text(array, query, column) copy_text(array, db_text(query, column))

#define SQL_NO_LIMIT "LIMIT 9223372036854775807 "
/* With a struct reach as ?4 to ?7. */
#define SQL_IS_IN_REACH(sandbox_id)                          \
	"(?4 IS NULL OR instr(?4, " sandbox_id ") > 0) "     \
	"AND (?5 IS NULL OR instr(?5, environment_id) > 0) " \
	"AND (?6 IS NULL OR tool_key = ?6) AND (?7 IS NULL OR mark = ?7)"

/* The rows "s" of a table that an upgrade has yet to reach. */
#define SQL_OUTDATED                                                             \
	" s ON s.account = u.account WHERE s.environment_id = u.environment_id " \
	"AND environment_version < u.version"
#define SQL_OUTDATED_SANDBOXES "upgrades u JOIN sandboxes" SQL_OUTDATED
#define SQL_OUTDATED_SNAPSHOTS "upgrades u JOIN snapshots" SQL_OUTDATED

/*
 * What they count for in a quota. A disk counts at its full size, once more for each automatic
 * snapshot that it may come to have. So does memory, which a stop or a named snapshot writes.
 */
#define SQL_SANDBOX_DISK_MIB "memory_mib + disk_mib * (1 + auto_snapshots)"
#define SQL_SNAPSHOT_DISK_MIB "disk_mib + has_memory * memory_mib"

#define SQL_AT_REST "state IN ('stopped', 'crashed')"
/* Of this node, or of one that is lost or has been removed. */
#define SQL_IN_OUR_CARE "is_in_our_care(node)"
/* Of a row "a" of archives. A build cache stays on its node. */
#define SQL_AWAITS_UPLOAD                                                                     \
	"version != uploaded_version AND (kept_until_ns > now_ns() OR EXISTS ("               \
	" SELECT 1 FROM sandboxes s JOIN accounts o ON o.id = s.account WHERE s.id = a.id"    \
	"  AND s." SQL_AT_REST " AND (zero_retention = 0 OR moving_as IS NOT NULL) UNION ALL" \
	" SELECT 1 FROM saved_folders f WHERE f.id = a.id UNION ALL"                          \
	" SELECT 1 FROM images i WHERE i.id = a.id UNION ALL"                                 \
	" SELECT 1 FROM volumes v WHERE v.id = a.id AND name != ''))"
