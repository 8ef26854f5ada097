#include "api/core/cluster/collection.h"

#include "api/store/archive_rows.h"

#define ROUND_MS 60000
#define AGAIN_MS 500
#define AFTER_FAILURE_MS 5000

static struct {
	struct job job;
	struct core *core; /* while one is running */
	bool asks_for_search;
} collection;

static json_t *find_garbage(bool *awaits_search, struct error *err)
{
	autoborrowed struct store *store = store_borrow(collection.core->store);

	if (collection.asks_for_search && garbage_rows_ask_for_search(store, err) < 0)
		return NULL;

	int searched = garbage_rows_search(store, err);

	*awaits_search = searched > 0;
	return searched < 0 ? NULL : garbage_rows_collect(store, err);
}

/* Its result says whether there may be more to do. */
static int work(struct job *job, struct error *err)
{
	bool awaits_search = false;
	autojson json_t *objects = find_garbage(&awaits_search, err);

	if (!json_array_size(objects))
		return objects ? awaits_search : -1;
	if (bucket_delete_chunks(&collection.core->cluster->bucket, objects, err) < 0)
		return -1;

	autoborrowed struct store *store = store_borrow(collection.core->store);

	return garbage_rows_note_deleted(store, objects, err) ?: 1;
}

static void on_done(struct job *job, const struct error *failure)
{
	struct core *core = collection.core;

	if (failure && !core->stopping)
		log_line("collect unused objects: %s", failure->text);
	collection.core = NULL;
	if (!failure && job->result)
		core_wake_within(core, CHORE_MORE_COLLECTION, AGAIN_MS);
	core_wake_within(core, CHORE_COLLECTION, failure ? AFTER_FAILURE_MS : ROUND_MS);
}

static void start(struct core *core, enum chore chore)
{
	if (collection.core || !core->cluster->is_in_step) {
		core_wake_within(core, chore, AGAIN_MS);
		return;
	}
	collection.core = core;
	collection.asks_for_search = chore == CHORE_COLLECTION;
	collection.job = (struct job){ work, .done = on_done };
	job_start(&collection.job);
}

void collection_begin(struct core *core)
{
	start(core, CHORE_COLLECTION);
}

void collection_go_on(struct core *core)
{
	start(core, CHORE_MORE_COLLECTION);
}
