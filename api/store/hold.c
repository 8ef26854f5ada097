#include "api/store/hold.h"

#include "api/account/purge.h"
#include "api/store/db.h"
#include "api/store/pool.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

static struct hold *find(struct daemon *daemon, const char *parent, const char *name)
{
	struct hold *hold;

	LIST_FOREACH(hold, &daemon->holds, link)
		if (text_equal(hold->name, name) && text_equal(hold->parent, parent))
			return hold;
	return NULL;
}

bool hold_exists(struct daemon *daemon, const char *parent, const char *name)
{
	return find(daemon, parent, name);
}

struct hold *hold_take(struct daemon *daemon, const char *parent, const char *name)
{
	struct hold *hold = find(daemon, parent, name);

	if (!hold) {
		hold = xcalloc(1, sizeof(*hold));
		*hold = (struct hold){ .daemon = daemon, .parent = parent, .name = xstrdup(name) };
		LIST_INSERT_HEAD(&daemon->holds, hold, link);
	}
	hold->count++;
	return hold;
}

static int remove_folder(struct job *job, struct error *err)
{
	struct hold *hold = container_of(job, struct hold, removal);

	pool_remove_folder(hold->parent, hold->name);
	return 0;
}

static void free_hold(struct job *job, const struct error *failure)
{
	struct hold *hold = container_of(job, struct hold, removal);

	if (hold->doomed) {
		hold->daemon->folders_being_removed--;
		purge_within(hold->daemon, PURGE_SOON_MS);
	}
	free(hold->name);
	free(hold);
}

void hold_release(struct hold **held)
{
	struct hold *hold = *held;

	*held = NULL;
	if (!hold || --hold->count)
		return;
	LIST_REMOVE(hold, link);
	hold->removal = (struct job){ .work = remove_folder, .done = free_hold };
	hold->daemon->folders_being_removed += hold->doomed;
	if (hold->doomed)
		job_start(&hold->daemon->jobs, &hold->removal);
	else
		free_hold(&hold->removal, NULL);
}

void hold_remove_when_free(struct daemon *daemon, const char *parent, const char *name)
{
	struct hold *hold = hold_take(daemon, parent, name);

	hold->doomed = true;
	hold_release(&hold);
}

struct sweep {
	struct daemon *daemon;
	const char *parent, *table;
};

static void remove_if_unknown(void *context, const char *name)
{
	struct sweep *sweep = context;
	struct error ignored;

	if (db_has_id(sweep->daemon->db, sweep->table, name, &ignored) == 0)
		hold_remove_when_free(sweep->daemon, sweep->parent, name);
}

void hold_remove_unknown(struct daemon *daemon, const char *parent, const char *table)
{
	pool_list(parent, remove_if_unknown, &(struct sweep){ daemon, parent, table });
}
