/*
 * Makes a machine a node of a cluster, or founds one with what its own database has. The cluster's
 * key is kept as two halves, in the database and in the bucket, so that neither alone opens
 * anything.
 */
#pragma once

#include "api/model/seal.h"
#include "api/model/settings.h"
#include "api/node/node.h"

struct joining {
	const struct settings *settings;
	struct bucket bucket;
	char node_id[MACHINE_ID_SIZE];
	/* These are the machine's own beforehand, and the cluster's afterwards. */
	char cluster_id[MACHINE_ID_SIZE]; /* empty for one that has not joined before */
	uint8_t key[SEAL_KEY_SIZE];
	json_t *files; /* texts by their paths */
};

/* It blocks, and is for a process of its own. An earlier member needs no answer from the database.
 */
int joining_run(struct joining *joining, struct error *err);
/* Once the outcome is stored: the machine's own database is no longer of use. */
int joining_finish(struct error *err);
