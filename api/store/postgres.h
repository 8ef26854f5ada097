/* The database of a cluster. */
#pragma once

#include <pthread.h>

#include "api/base/job.h"
#include "api/store/engine.h"
#include "api/store/pg_session.h"

/* Of the tables. */
#define CLUSTER_VERSION 1

struct postgres {
	struct pg_session session;
	bool owes_begin;  /* which goes with the transaction's first statement */
	unsigned changes; /* of that transaction */
	const char *url, *node_id;

	/* The rest is only in the loop's store. */
	const char *cluster_id;
	struct job reconnection;
	struct pg_session next;
	bool is_reconnecting;
	json_t *locks;
	struct event *unlock_timer;
	struct store *for_jobs;
	pthread_mutex_t jobs_turn;
};

extern const struct engine postgres_engine;
