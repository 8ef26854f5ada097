/* Brings this node into line with what other nodes have stored. */
#pragma once

#include "api/core/core.h"

/* After a time without the database, in which either side may have changed. */
int catching_up_with_sandboxes(struct core *core, struct error *err);
/* With changes to keys, secrets, settings and nodes. */
void catching_up_with_news(struct core *core);
void catching_up_with_tasks(struct core *core);
/* Whether a change could not be stored, perhaps though the connection has lasted. */
bool catching_up_is_owed(const struct core *core);
