/*
 * The sysctls that make the host a router. What they were is kept under /run, so that it can be put
 * back after a crash too, and by whichever daemon is the last to stop.
 */
#pragma once

#include "api/programs/net/node.h"

/* Sets node's guards, which must be in the table before forwarding is turned on. */
int forwarding_plan(struct node *node, struct error *err);
int forwarding_turn_on(const struct node *node, struct error *err);
/* Likewise, if somebody has turned it off since. */
int forwarding_keep_on(const struct node *node, struct error *err);
/* Does nothing while another instance is there, and leaves it on for others who need it by now. */
void forwarding_restore(const struct node *node);
