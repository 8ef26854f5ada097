#pragma once

#include "api/node/node.h"
#include "api/node/parts.h"

/* At the daemon's start. Those of another kit, or of an image that is gone, are removed. */
void templates_load(struct node *node);

void templates_stop(struct node *node);
