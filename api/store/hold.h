/* Keeps a folder in the pool for as long as a job may read it. Only for the event loop. */
#pragma once

#include "api/daemon.h"

struct hold {
	LIST_ENTRY(hold) link;
	struct daemon *daemon;
	const char *parent; /* one of the PATH_ constants */
	char *name;
	unsigned count;
	bool doomed;
	struct job removal;
};

struct hold *hold_take(struct daemon *daemon, const char *parent, const char *name);
/* *held may be NULL, and is afterwards. */
void hold_release(struct hold **held);
bool hold_exists(struct daemon *daemon, const char *parent, const char *name);
/* Removes the folder in the background, once nobody holds it. Its name must not be used again. */
void hold_remove_when_free(struct daemon *daemon, const char *parent, const char *name);
/* The same for each folder in parent that is not in the table's "id" column. */
void hold_remove_unknown(struct daemon *daemon, const char *parent, const char *table);
