/* What the table holds for one TAP: its allow-list, and its counts. These add commands to out. */
#pragma once

#include "api/programs/net/node.h"
#include "lib/base/buffer.h"

/* Replaces what is in a pair of sets, whose names end in 4 and 6. */
void tap_sets_replace(struct buffer *out, const struct node *node, const char *name,
		      const struct cidr *ranges, unsigned count);
/* Replaces the rules of the list, which is made if need be. */
void tap_sets_put_list(struct buffer *out, const struct node *node, const char *tap,
		       const struct net_rule *rules, unsigned count, bool keeps_resolved);
void tap_sets_add_resolved(struct buffer *out, const struct node *node, const char *tap,
			   const struct net_rule *resolved, unsigned count);
/* Both are harmless where there is nothing to remove. */
void tap_sets_remove_list(struct buffer *out, const struct node *node, const char *tap);
void tap_sets_reset_counts(struct buffer *out, const struct node *node, const char *tap);

/* set is "blocked" or "forged". */
uint64_t tap_sets_count(const struct node *node, const char *tap, const char *set);
