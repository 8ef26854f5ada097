/* The host's interfaces, and the routes to ours. All give -1 with errno. */
#pragma once

#include "api/programs/net/node.h"
#include "lib/base/buffer.h"

/* It lasts until its last descriptor is closed. One that exists already is EBUSY. */
int link_create_tap(const char *name);
void link_name_tap(const struct node *node, unsigned slot, char name[IFNAMSIZ]);
/* Raises a new TAP as a spare behind its gate, and routes the slot's address to it. */
int link_prepare_tap(const struct node *node, unsigned slot, int index);
int link_set(const struct node *node, int index, unsigned mode, const char *alias);
int link_route_ipv4(const struct node *node, unsigned slot, int index);
int link_route_ipv6(const struct node *node, int index, const char *id, bool is_wanted);
/* In one step, which is far quicker than closing each. */
void link_delete_group(const struct node *node, unsigned mode);

typedef void tap_visitor(void *context, unsigned slot, int index, const char *alias);

/* Gives how many TAPs the instance has. visit may be NULL. */
int link_list_taps(const struct node *node, tap_visitor *visit, void *context);
/* Appends a line "bridge NAME" for each of the host's bridges. */
int link_list_bridges(const struct node *node, struct buffer *lines);
/* The interface that has the range for its own link, or 0. */
int link_holding(const struct node *node, const struct cidr *range);

typedef bool route_judge(void *context, int index, const struct cidr *to);

int link_prune_routes(const struct node *node, route_judge *is_stale, void *context);
