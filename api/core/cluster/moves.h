/*
 * A sandbox moves by being stopped, uploaded, handed over and resumed. Its row says that it is
 * moving from the first step to the last, so whichever node has it then goes on after a crash.
 */
#pragma once

#include "api/core/core.h"

/* The chore. It also begins the moves of a node that is being drained. */
void moves_advance(struct core *core);
