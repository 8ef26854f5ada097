/*
 * A slot is a TAP and an IPv4 address. Some are kept ready, and each is used again once all that
 * its last sandbox left is purged. Whose it is stands in its alias, for the next sbx-net to read.
 */
#pragma once

#include "api/programs/net/node.h"
#include "api/programs/net/recent.h"

enum slot_state {
	SLOT_ABSENT,
	SLOT_DIRTY,
	SLOT_READY,
	SLOT_TAKEN,
};

struct slot {
	enum slot_state state;
	int fd; /* -1 for one that only its monitor holds */
	int index;
	char tap[IFNAMSIZ];
	char id[MACHINE_ID_SIZE];
	uint64_t fingerprint;
	bool may_have_list;
	/* For a table that has to be made anew. NULL unless its mode is a list. */
	struct net_rule *rules;
	unsigned rule_count;
	struct recent resolved;
};

struct slots {
	const struct node *node;
	struct slot all[MONITORS_MAX];
	struct cidr released[MONITORS_MAX]; /* IPv6 addresses, since the last purge */
	unsigned released_count;
	bool upkeep_failed;
};

/* Takes up the TAPs of monitors that are running. */
int slots_init(struct slots *slots, const struct node *node, struct error *err);
/* Gives those their gates and routes, once the table is there. */
int slots_reconnect(struct slots *slots, struct error *err);
struct slot *slots_find(struct slots *slots, const char *id);

/* After a failure the sandbox has no network at all. */
struct slot *slots_attach(struct slots *slots, const char *id, const struct net_request *request,
			  struct error *err);
int slots_add_resolved(struct slots *slots, struct slot *slot, const struct net_request *request,
		       struct error *err);
void slots_release(struct slots *slots, struct slot *slot);
/* Into a table that was made anew. */
void slots_restore_lists(struct slots *slots);

/* For when there is no table to be had: deletes the TAPs from under their monitors. */
void slots_cut_off(struct slots *slots);

/* Work that no request waits for, a step at a time. */
bool slots_need_upkeep(const struct slots *slots);
/* Then that work should not wait for a quiet moment. */
bool slots_are_scarce(const struct slots *slots);
void slots_keep_up(struct slots *slots);
/* True if no TAP is left, which means that no monitor runs. */
bool slots_close(struct slots *slots);
