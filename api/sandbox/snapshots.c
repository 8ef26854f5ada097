#include "api/sandbox/snapshots.h"

#include <errno.h>

#include "api/account/purge.h"
#include "api/model/paths.h"
#include "api/store/hold.h"
#include "api/store/pool.h"
#include "api/store/saved.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"

int snapshots_refuse_name(const char *name, struct error *err)
{
	error_set(err, 0, "a snapshot named %s exists already; choose another name or delete it",
		  name);
	err->code = EEXIST;
	return -1;
}

int snapshots_add(struct daemon *daemon, const struct sandbox_row *sandbox, const char *id,
		  const char *name, bool has_memory, struct error *err)
{
	struct snapshot_row row = { .account = sandbox->account,
				    .spec = sandbox->spec,
				    .has_memory = has_memory,
				    .created_ns = clock_wall_ns() };

	snprintf(row.id, sizeof(row.id), "%s", id);
	snprintf(row.name, sizeof(row.name), "%s", name);
	snprintf(row.sandbox_id, sizeof(row.sandbox_id), "%s", sandbox->id);
	if (snapshot_rows_insert(daemon->db, &row, err) < 0)
		return err->code == EEXIST ? snapshots_refuse_name(name, err) : -1;
	if (!*name)
		snapshots_prune(daemon, sandbox->id, sandbox->spec.auto_snapshots_kept);
	return 0;
}

int snapshots_remove(struct daemon *daemon, const char *id, struct error *err)
{
	if (snapshot_rows_delete(daemon->db, id, err) < 0)
		return -1;
	hold_remove_when_free(daemon, PATH_SNAPSHOTS, id);
	return 0;
}

void snapshots_prune(struct daemon *daemon, const char *sandbox_id, uint64_t kept)
{
	struct snapshot_row row;
	struct error err;
	int result;

	while ((result = snapshot_rows_find_surplus(daemon->db, sandbox_id, kept, &row, &err)) >
	       0) {
		snapshot_row_free(&row);
		if ((result = snapshots_remove(daemon, row.id, &err)) < 0)
			break;
	}
	if (result < 0)
		log_line("remove old snapshots of sandbox %s: %s", sandbox_id, err.text);
}

bool snapshots_hold_removed_secrets(const char *id)
{
	struct error ignored;
	autoclose int folder = pool_open_folder(PATH_SNAPSHOTS, id, &ignored);

	return saved_is_stale(folder);
}

int snapshots_drop_memory(struct daemon *daemon, const char *id, struct error *err)
{
	autoclose int folder = pool_open_folder(PATH_SNAPSHOTS, id, err);

	if (folder < 0 || saved_mark_stale(folder, err) < 0 || saved_drop_memory(folder, err) < 0)
		return -1;
	purge_within(daemon, PURGE_SOON_MS);
	return db_commit(db_query(daemon->db, err,
				  "UPDATE snapshots SET has_memory = 0 WHERE id = ?", "t", id),
			 false, err);
}

void snapshots_drop_stale_memories(struct daemon *daemon)
{
	struct error err;
	autojson json_t *ids = db_texts(
		db_query(daemon->db, &err, "SELECT id FROM snapshots WHERE has_memory", ""), &err);
	json_t *id;
	size_t i;

	json_array_foreach(ids, i, id)
		if (snapshots_hold_removed_secrets(json_string_value(id)) &&
		    snapshots_drop_memory(daemon, json_string_value(id), &err) < 0)
			log_line("snapshot %s: %s", json_string_value(id), err.text);
}
