#include "api/store/pg_session.h"

#include <poll.h>

#include "api/model/fault.h"
#include "api/model/json_values.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"

#define VERSION_MIN 140000
/* With the heartbeat's 400 ms, a node knows within 2 s that it is cut off. */
#define LOOP_PATIENCE_MS 1500
#define JOB_PATIENCE_MS 600000

/* The server gives up a little earlier, so that a slow query does not cost the connection. */
static const char loop_settings[] = "SET statement_timeout = 1300; SET lock_timeout = 1000";

static void ignore_notice(void *context, const char *message)
{
}

void pg_session_close(struct pg_session *session)
{
	PQfinish(session->connection);
	session->connection = NULL;
	json_decrefp(&session->prepared);
}

int pg_session_require(const struct pg_session *session, struct error *err)
{
	if (session->connection)
		return 0;
	return fault_set(err, FAULT_PASSING,
			 "this node cannot reach the cluster's database; try again shortly");
}

static int drop(struct pg_session *session, const char *why, struct error *err)
{
	snprintf(session->trouble, sizeof(session->trouble), "%.*s", (int)strcspn(why, "\n"), why);
	pg_session_close(session);
	return pg_session_require(session, err);
}

static int explain(const PGresult *result, struct error *err)
{
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE) ?: "";

	error_set(err, 0, "database: %s",
		  PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) ?: "no answer");
	if (text_equal(state, "23505"))
		err->code = FAULT_NAME_TAKEN;
	/* A lost connection, a deadlock, a shortage, a lock, a time limit, or a standby. */
	else if (!*state || text_after(state, "08") || text_after(state, "40") ||
		 text_after(state, "53") || text_after(state, "55") || text_after(state, "57") ||
		 text_equal(state, "25006"))
		err->code = FAULT_PASSING;
	return -1;
}

int pg_session_run_script(struct pg_session *session, const char *sql, struct error *err)
{
	if (pg_session_require(session, err) < 0)
		return -1;
	PQexitPipelineMode(session->connection);

	autoresult PGresult *result = PQexec(session->connection, sql);
	ExecStatusType status = PQresultStatus(result);

	PQenterPipelineMode(session->connection);
	return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK ? 0 : explain(result, err);
}

/* A session that is idle for long is ended, so that a frozen node holds no lock. */
static int set_up(struct pg_session *session, const char *node_id, struct error *err)
{
	autofree char *common =
		xasprintf("SET sandboxer.node = '%s'; SET synchronous_commit = %s; SET jit = off;"
			  "SET client_min_messages = error; SET default_transaction_isolation = "
			  "'read committed';"
			  "SET idle_in_transaction_session_timeout = %d",
			  node_id, session->kind == SESSION_OF_LOOP ? "off" : "on",
			  session->kind == SESSION_OF_LOOP ? 5000 : 20000);
	autofree char *alone =
		xasprintf("SET idle_session_timeout = 5000; SET lock_timeout = 7000;"
			  "SELECT pg_advisory_lock(0, hashtext(current_schema || '%s'));"
			  "LISTEN " PG_CHANNEL,
			  node_id);

	if (PQserverVersion(session->connection) < VERSION_MIN)
		return error_set(err, 0, "it must be PostgreSQL 14 or later");
	if (!text_equal(PQparameterStatus(session->connection, "server_encoding") ?: "", "UTF8"))
		return error_set(err, 0,
				 "its encoding must be UTF8; make one with 'createdb -E UTF8'");
	if (pg_session_run_script(session, common, err) < 0)
		return -1;
	if (session->kind == SESSION_OF_JOBS)
		return 0;
	if (pg_session_run_script(session, alone, err) < 0)
		return error_prefix(err, "another daemon may be using a copy of this state folder");
	return pg_session_run_script(session, loop_settings, err);
}

int pg_session_open(struct pg_session *session, const char *url, const char *node_id,
		    struct error *err)
{
	/* What the URL says wins over what comes before it. */
	const char *const names[] = { "connect_timeout",
				      "tcp_user_timeout",
				      "keepalives_idle",
				      "keepalives_interval",
				      "target_session_attrs",
				      "application_name",
				      "dbname",
				      "client_encoding",
				      NULL };
	const char *const values[] = { "4",    "10000", "5",	"2", "read-write",
				       "sbxd", url,	"UTF8", NULL };
	struct error why;

	session->connection = PQconnectdbParams(names, values, true);
	session->prepared = json_object();
	PQsetNoticeProcessor(session->connection, ignore_notice, NULL);
	if (PQstatus(session->connection) != CONNECTION_OK)
		return drop(session, PQerrorMessage(session->connection), err);
	if (set_up(session, node_id, &why) < 0)
		return drop(session, why.text, err);
	PQsetnonblocking(session->connection, true);
	session->answered_ns = clock_now_ns();
	return 0;
}

void pg_session_queue(struct pg_session *session, const char *sql)
{
	PQsendQueryParams(session->connection, sql, 0, NULL, NULL, NULL, NULL, 0);
}

/* Until the next result is there. Gives why not, or NULL. */
static const char *await_result(PGconn *connection, uint64_t deadline_ns)
{
	for (int unsent; (unsent = PQflush(connection)) || PQisBusy(connection);) {
		if (unsent >= 0 && wait_for_fd(PQsocket(connection),
					       POLLIN | (unsent ? POLLOUT : 0), deadline_ns) < 0)
			return "it did not answer in time";
		if (unsent < 0 || !PQconsumeInput(connection))
			return PQerrorMessage(connection);
	}
	return PQstatus(connection) == CONNECTION_OK ? NULL : PQerrorMessage(connection);
}

static void take_news(struct pg_session *session)
{
	for (PGnotify *news; (news = PQnotifies(session->connection)); PQfreemem(news))
		session->has_news |= news->be_pid != PQbackendPID(session->connection);
}

PGresult *pg_session_exchange(struct pg_session *session, struct error *err)
{
	uint64_t began_ns = clock_now_ns();
	uint64_t deadline_ns = clock_deadline(session->kind == SESSION_OF_LOOP ? LOOP_PATIENCE_MS
									       : JOB_PATIENCE_MS);
	PGresult *last = NULL;
	bool has_failed = false;

	if (pg_session_require(session, err) < 0)
		return NULL;

	const char *trouble =
		PQpipelineSync(session->connection) ? NULL : PQerrorMessage(session->connection);

	while (!trouble && !(trouble = await_result(session->connection, deadline_ns))) {
		PGresult *result = PQgetResult(session->connection);
		ExecStatusType status = PQresultStatus(result);

		if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) {
			PQclear(last);
			last = result;
			continue;
		}
		if (result && status == PGRES_FATAL_ERROR && !has_failed)
			has_failed = explain(result, err);
		PQclear(result);
		if (status == PGRES_PIPELINE_SYNC)
			break;
	}
	if (trouble) {
		drop(session, trouble, err);
	} else {
		session->answered_ns = began_ns;
		take_news(session);
	}
	if (!trouble && !has_failed)
		return last;
	PQclear(last);
	return NULL;
}
