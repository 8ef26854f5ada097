/* Follows what other programs do to the host's firewall and forwarding, whenever they start. */
#pragma once

#include <sys/types.h>

#include "api/programs/net/node.h"

struct neighbours {
	int routing_fd; /* readable when forwarding may have been switched, or a rule was added */
	bool tables_have_changed;
	uint64_t review_ns;  /* when to look again; 0 for not until something changes */
	int firewalld_pidfd; /* of a firewall-cmd that is running, or -1 */
	unsigned firewalld_tries;
};

/* Returns once sandboxes' packets pass, or after a time limit. */
int neighbours_meet(struct neighbours *neighbours, const struct node *node, struct error *err);
/* For a change to another table. */
void neighbours_note_change(struct neighbours *neighbours);
/* When routing_fd is readable. */
void neighbours_read_routing(struct neighbours *neighbours, const struct node *node);
/* Once review_ns has come. Gives true if the node's guards have changed, which the table must
 * follow. */
bool neighbours_review(struct neighbours *neighbours, struct node *node);
void neighbours_leave(struct neighbours *neighbours, const struct node *node);
