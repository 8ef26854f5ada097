/*
 * The end of a deletion: the database's log is emptied, and the storage's file is trimmed, so that
 * neither holds what was deleted. One purge serves all the deletions of a while.
 */
#pragma once

#include "api/core/core.h"

/* The chore. */
void purge_begin(struct core *core);
/* Whether something has been deleted, or is to be, and has not been purged yet. */
bool purge_is_owed(const struct core *core);
/* Has one come soon if any is owed. Gives a ticket for what has been removed here until now. */
uint64_t purge_hurry(struct core *core);
bool purge_has_served(uint64_t ticket);
