/* Removes this node's copies of what is deleted or outdated, and others when space runs low. */
#pragma once

#include "api/core/core.h"

/* The chore. */
void sweep_begin(struct core *core);
