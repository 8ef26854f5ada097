/*
 * What stops all traffic on our TAPs while the table is missing, with no process to see to it. None
 * of it is in nftables, so no flush takes it away.
 *
 * A filter on each TAP marks what the guest sends, and the host's first routing rule drops what has
 * that mark. Only the table takes it off. A second filter lets into the guest only what has another
 * mark, which only the table puts on.
 *
 * Another rule keeps the way to sandboxes in the main routing table, where a VPN's would take it.
 */
#pragma once

#include "api/programs/net/node.h"

#define MARK_UNCHECKED(node) (0x53420100u + (node)->instance)
#define MARK_CHECKED(node) (0x53420200u + (node)->instance)

/* Ahead of Tailscale's rules, which are from 5210 on. */
#define GATE_WAY_IN_PRIORITY 5000

/* Loads the filters, and adds the routing rules unless they are there. */
int gate_install(struct node *node, struct error *err);
/* It lasts as long as the TAP. Gives -1 with errno. */
int gate_guard_tap(const struct node *node, int index);
/* Once no TAP of ours is left. */
void gate_remove(const struct node *node);
