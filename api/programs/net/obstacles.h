/* An accept in our table cannot undo a drop in another, such as Docker's or ufw's. */
#pragma once

#include "api/programs/net/node.h"
#include "lib/base/buffer.h"

/* A line "HOOK FAMILY TABLE CHAIN" for each chain that drops by default and has no rule for our
 * TAPs. */
int obstacles_find(const struct node *node, struct buffer *out, struct error *err);
