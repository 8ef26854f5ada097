/* Takes a call to the node that has its sandbox, or to one with room for a new one. */
#pragma once

#include "api/core/call.h"

/* As a cluster's route. */
bool routing_take(struct call *call);
