#include "api/core/cluster/collection.h"

#include "api/store/archive_rows.h"

#define ROUND_MS 60000
#define SOON_MS 1000
/* So that it takes at most a part of the time, however much is stored. */
#define REST_FACTOR 10

static struct {
	struct job job;
	struct core *core; /* while one is running */
	uint64_t started_ns, rests_until_ns;
} collection;

static json_t *find_garbage(struct error *err)
{
	autoborrowed struct store *store = store_borrow(collection.core->store);
	json_t *objects = garbage_rows_collect(store, err);
	uint64_t now = clock_now_ns();

	collection.rests_until_ns =
		now + MIN(REST_FACTOR * (now - collection.started_ns), ROUND_MS * NS_PER_MS);
	return objects;
}

/* Its result is the number of objects. */
static int work(struct job *job, struct error *err)
{
	autojson json_t *objects = find_garbage(err);

	if (!json_array_size(objects))
		return objects ? 0 : -1;
	if (bucket_delete_chunks(&collection.core->cluster->bucket, objects, err) < 0)
		return -1;

	autoborrowed struct store *store = store_borrow(collection.core->store);

	return garbage_rows_note_deleted(store, objects, err) ?: (int)json_array_size(objects);
}

static void on_done(struct job *job, const struct error *failure)
{
	struct core *core = collection.core;

	if (failure && !core->stopping)
		log_line("collect unused objects: %s", failure->text);
	collection.core = NULL;
	core_wake_within(core, CHORE_COLLECTION,
			 failure       ? 5 * SOON_MS
			 : job->result ? 0
				       : ROUND_MS);
}

void collection_begin(struct core *core)
{
	if (collection.core || !core->cluster->is_in_step ||
	    clock_ms_until(collection.rests_until_ns)) {
		core_wake_within(core, CHORE_COLLECTION, SOON_MS);
		return;
	}
	collection.core = core;
	collection.started_ns = clock_now_ns();
	collection.job = (struct job){ work, .done = on_done };
	job_start(&collection.job);
}
