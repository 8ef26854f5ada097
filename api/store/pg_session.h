/*
 * A connection to PostgreSQL. Each exchange waits for its answer, but only for so long: after that
 * the connection is dropped, and all fails at once until there is a new one.
 */
#pragma once

#include <jansson.h>
#include <libpq-fe.h>
#include <stdbool.h>

#include "lib/base/error.h"

enum session_kind {
	/* It is the only one of its node, hears of other nodes' changes, and has little patience.
	 */
	SESSION_OF_LOOP,
	SESSION_OF_JOBS,
};

struct pg_session {
	PGconn *connection; /* or NULL */
	enum session_kind kind;
	json_t *prepared;     /* numbers, by their SQL */
	uint64_t answered_ns; /* when the last exchange that was answered began */
	bool has_news;	      /* another node has announced a change */
	char trouble[512];    /* why there is no connection */
};

#define PG_CHANNEL "sandboxer"

/* Blocks. */
int pg_session_open(struct pg_session *session, const char *url, const char *node_id,
		    struct error *err);
void pg_session_close(struct pg_session *session);
int pg_session_require(const struct pg_session *session, struct error *err);

/* Adds a statement with no parameters to the next exchange. */
void pg_session_queue(struct pg_session *session, const char *sql);
/* Sends what is queued, and gives the last result; or NULL if any has failed. */
PGresult *pg_session_exchange(struct pg_session *session, struct error *err);
/* Several statements, for a job. They are one transaction, or part of the one that is open. */
int pg_session_run_script(struct pg_session *session, const char *sql, struct error *err);

static inline void pg_clear(PGresult **result)
{
	PQclear(*result);
}

#define autoresult __attribute__((cleanup(pg_clear)))
