/*
 * A kernel boots once for each account, image and shape. What it leaves is a template: a disk, a
 * memory file and device state, in a folder that has its name only once it is complete.
 */
#pragma once

#include "api/daemon.h"
#include "api/sandbox/waiter.h"
#include "api/store/sandbox_rows.h"

#define TEMPLATE_NAME_SIZE 160

struct template_ref {
	char name[TEMPLATE_NAME_SIZE];
	unsigned generation;
};

/* True if the sandbox's template is ready. If not, it is being made and waiter is told when. */
bool template_acquire(struct daemon *daemon, const struct sandbox_row *sandbox,
		      struct template_ref *ref, struct waiter *waiter);
/* For one that would not restore, as after a change of CPU. The next user makes it anew. */
void template_discard(struct daemon *daemon, const struct template_ref *ref);
/* Removes those that were made from another kit. */
void templates_remove_outdated(struct daemon *daemon);
