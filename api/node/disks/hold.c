#include "api/node/disks/hold.h"

#include "api/node/disks/storage.h"
#include "api/node/parts.h"

static struct hold *find(struct node *node, const char *parent, const char *name)
{
	struct hold *hold;

	LIST_FOREACH(hold, &node->holds, link)
		if (text_equal(hold->name, name) && text_equal(hold->parent, parent))
			return hold;
	return NULL;
}

bool hold_exists(struct node *node, const char *parent, const char *name)
{
	return find(node, parent, name);
}

struct hold *hold_take(struct node *node, const char *parent, const char *name)
{
	struct hold *hold = find(node, parent, name);

	if (!hold) {
		hold = xcalloc(1, sizeof(*hold));
		*hold = (struct hold){ .node = node, .parent = parent, .name = xstrdup(name) };
		LIST_INSERT_HEAD(&node->holds, hold, link);
	}
	hold->count++;
	return hold;
}

static int remove_folder(struct job *job, struct error *err)
{
	struct hold *hold = container_of(job, struct hold, removal);

	if (hold->node->events.sync(hold->node->events.context, err) < 0)
		return -1;
	storage_remove_folder(hold->parent, hold->name);
	return 0;
}

static void free_hold(struct job *job, const struct error *failure)
{
	struct hold *hold = container_of(job, struct hold, removal);

	if (hold->doomed) {
		hold->node->folders_being_removed--;
		hold->node->events.on_removed(hold->node->events.context);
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
	hold->node->folders_being_removed += hold->doomed;
	if (hold->doomed)
		job_start(&hold->removal);
	else
		free_hold(&hold->removal, NULL);
}

void hold_remove_when_free(struct node *node, const char *parent, const char *name)
{
	struct hold *hold = hold_take(node, parent, name);

	hold->doomed = true;
	hold_release(&hold);
}

bool node_is_removing(const struct node *node)
{
	return node->folders_being_removed;
}

struct sweep {
	struct node *node;
	const char *parent;
};

static void remove_if_unknown(void *context, const char *name)
{
	struct sweep *sweep = context;

	if (!sweep->node->events.is_stored(sweep->node->events.context, sweep->parent, name))
		hold_remove_when_free(sweep->node, sweep->parent, name);
}

void hold_remove_unknown(struct node *node, const char *parent)
{
	storage_list(parent, remove_if_unknown, &(struct sweep){ node, parent });
}
