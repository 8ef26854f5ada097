/* A cluster's nodes, what each has yet to do, and what they share out among themselves. */
#pragma once

#include "api/model/objects/member.h"
#include "api/store/store.h"

/* Adds this node, or renews its name, address, version and the ranges that it blocks. */
int node_rows_register(struct store *store, const struct member *own, const json_t *blocked,
		       struct error *err);
/* Records with the name, address and "blocked" of each other node. */
json_t *node_rows_others(struct store *store, struct error *err);
int64_t node_rows_is_founder(struct store *store, struct error *err);

enum report_outcome {
	REPORT_FAILED = -1,
	REPORT_WAS_REMOVED,
	REPORT_DONE,
	REPORT_HAS_TASKS,
};

/* Stores the second group of fields. The node is no longer lost then. */
enum report_outcome node_rows_report(struct store *store, const struct member *own,
				     struct error *err);
/* Replaces what members has. */
int node_rows_list(struct store *store, struct members *members, struct error *err);
int node_rows_set_draining(struct store *store, const char *id, enum draining draining,
			   struct error *err);
/* Records with the id, account and parentId of its sandboxes that have a guest. */
json_t *node_rows_guests(struct store *store, const char *id, struct error *err);
/* Gives whether this call has made it so, which takes that much silence. */
int node_rows_mark_lost(struct store *store, const char *id, uint64_t silent_ms, struct error *err);
/* What the node had goes back to its last upload. Gives 0 if it is not lost. */
int node_rows_remove(struct store *store, const char *id, struct error *err);
/* A record of its "guests", and of the folders that it is still "uploading". */
json_t *node_rows_count_left(struct store *store, const char *id, struct error *err);

/* Stored. */
#define TASK_REVIEW_SANDBOX "sandbox"
/* Those for an account have its number as their subject. */
#define TASK_SWEEP "sweep"
#define TASK_CUT_VISITORS "cut"
#define TASK_FORGET_LEARNT "forget"

int task_rows_post_to_owner(struct store *store, const char *sandbox_id, struct error *err);
/* On one machine this does nothing. */
int task_rows_post_to_others(struct store *store, const char *kind, int64_t account,
			     struct error *err);
/* This node's, as records with a kind, a subject and a round. */
json_t *task_rows_list(struct store *store, struct error *err);
int task_rows_finish(struct store *store, const json_t *task, struct error *err);

/* All nodes listen on the same ports for SSH, and each of those is one sandbox's. */
int ssh_port_rows_offer(struct store *store, const struct endpoint *range, struct error *err);
/* Gives the port, or 0 if none is free. */
int ssh_port_rows_take(struct store *store, const char *sandbox_id, const struct endpoint *range,
		       struct error *err);
/* Only for a sandbox of an account that is open. */
int ssh_port_rows_find(struct store *store, uint16_t port, char sandbox_id[MACHINE_ID_SIZE],
		       struct error *err);

/* As rate_limit_take, for an account on all nodes together; or -1. */
int rate_rows_take(struct store *store, int64_t account, uint64_t per_minute, struct error *err);
