#pragma once

#include "api/node/node.h"

/* Removes each folder in parent that nothing has. */
void hold_remove_unknown(struct node *node, const char *parent);
