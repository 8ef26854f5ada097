#pragma once

#include "api/node/node.h"

/* Makes the transfer's folder, and gives it. */
int transit_begin(struct transfer *transfer, struct error *err);
/* Whether a file of this name is never written again, so that folders can share it. */
bool transit_may_link(const char *name);
