/*
 * An accept in our table cannot undo a drop in another, such as Docker's or ufw's. So a chain that
 * drops by default gets rules that pass our TAPs, whose policy is in our own table. They come after
 * the operator's own rules, and a table that already has a rule for "sbx*" is left alone.
 */
#pragma once

#include "api/programs/net/node.h"
#include "lib/base/buffer.h"

/* A line "HOOK FAMILY TABLE CHAIN" for each chain that drops by default and has no such rule. */
int obstacles_find(const struct node *node, struct buffer *out, struct error *err);
/* Adds, moves or removes the rules as is due. Gives true if firewalld is in the way, whose table
 * only it may change. */
bool obstacles_clear(const struct node *node);
/* Removes them. Gives true if firewalld has some. */
bool obstacles_put_back(const struct node *node);
