/* Our nftables table. docs/guides/networking.md says what it lets through. */
#pragma once

#include "api/programs/net/node.h"

/* Creates it, or replaces its fixed chains in one step. Allow-lists and counts stay. */
int table_install(const struct node *node, struct error *err);
/* After a change to the node's closed ranges. */
int table_update_closed(const struct node *node, struct error *err);
void table_remove(const struct node *node);

/* A table that outlasts ours, with only the rules that keep the host from being a router. */
#define GUARD_TABLE "sandboxer_guard"
int table_install_guard(bool guards_ipv4, bool guards_ipv6, struct error *err);
void table_remove_guard(void);

/* Gives a socket that is readable when any table has changed, or -1 with errno. */
int table_watch(void);
/* Reads that. True if ours may have been deleted, as by "nft flush ruleset". */
bool table_was_lost(const struct node *node, int watch_fd, bool *others_have_changed);
