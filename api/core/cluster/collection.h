/* Deletes the bucket's objects that nothing needs. Any node may, and several at once. */
#pragma once

#include "api/core/core.h"

/* The chore. */
void collection_begin(struct core *core);
/* The same, without asking for a new search. */
void collection_go_on(struct core *core);
