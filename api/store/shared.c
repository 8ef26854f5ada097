/* What only a cluster's store needs: its connections and its locks. */
#include <inttypes.h>
#include <netinet/in.h>

#include "api/base/loop.h"
#include "api/model/fault.h"
#include "api/store/db.h"
#include "api/store/postgres.h"
#include "lib/base/clock.h"

/* A node that has been answered this lately has heard of every earlier change. */
#define CONTACT_LASTS_NS NS_PER_S

static struct store *make(const char *url, const char *node_id, enum session_kind kind)
{
	struct store *store = xcalloc(1, sizeof(*store));

	*store = (struct store){ &postgres_engine, .postgres = xcalloc(1, sizeof(struct postgres)),
				 .has_webhooks = true };
	*store->postgres = (struct postgres){
		.session.kind = kind, .url = url, node_id, .jobs_turn = PTHREAD_MUTEX_INITIALIZER
	};
	return store;
}

struct store *store_connect(const char *url, const char *node_id, struct error *err)
{
	struct store *store = make(url, node_id, SESSION_OF_JOBS);

	if (pg_session_open(&store->postgres->session, url, node_id, err) == 0)
		return store;
	fault_set(err, FAULT_PASSING, "reach the database: %s", store->postgres->session.trouble);
	store_close(store);
	return NULL;
}

void store_unlock(struct store *store)
{
	static const char sql[] =
		"SELECT pg_advisory_unlock(hashtextextended(current_schema || ?, 0))";

	if (!store->postgres)
		return;
	for_each_text(topic, store->postgres->locks)
		db_count(store, &(struct error){ 0 }, sql, "t", topic);
	json_array_clear(store->postgres->locks);
}

static void on_turn_over(evutil_socket_t fd, short what, void *store)
{
	store_unlock(store);
}

int store_lock(struct store *store, const char *topic, struct error *err)
{
	static const char sql[] =
		"SELECT pg_advisory_lock(hashtextextended(current_schema || ?, 0))";

	if (!store->postgres)
		return 0;
	for_each_text(held, store->postgres->locks)
		if (text_equal(held, topic))
			return pg_session_require(&store->postgres->session, err);
	if (db_count(store, err, sql, "t", topic) < 0)
		return -1;
	json_array_append_new(store->postgres->locks, json_from_text(topic));
	event_active(store->postgres->unlock_timer, EV_TIMEOUT, 0);
	return 0;
}

int store_lock_account(struct store *store, int64_t account, struct error *err)
{
	autofree char *topic = store->postgres ? xasprintf("account %" PRId64, account) : NULL;

	return store_lock(store, topic, err);
}

struct store *store_open_shared(const char *url, const char *cluster_id, const char *node_id)
{
	struct store *store = make(url, node_id, SESSION_OF_LOOP);

	store->postgres->cluster_id = cluster_id;

	store->postgres->locks = json_array();
	store->postgres->unlock_timer = timer_new(on_turn_over, store);
	store->postgres->for_jobs = make(url, node_id, SESSION_OF_JOBS);
	store->postgres->next.kind = SESSION_OF_LOOP;
	pg_session_open(&store->postgres->next, url, node_id, &(struct error){ 0 });
	return store;
}

bool store_is_shared(const struct store *store)
{
	return store->postgres;
}

static int reconnect(struct job *job, struct error *err)
{
	struct postgres *postgres = container_of(job, struct postgres, reconnection);

	return pg_session_open(&postgres->next, postgres->url, postgres->node_id, err);
}

static void on_reconnected(struct job *job, const struct error *failure)
{
	container_of(job, struct postgres, reconnection)->is_reconnecting = false;
}

/* A node that took another database for its own would remove all that it has. */
static bool is_own_cluster(struct store *store)
{
	struct postgres *postgres = store->postgres;
	struct error err = { .text = "it holds another cluster, or needs a newer sbxd" };

	if (db_count(store, &err, "SELECT 1 FROM cluster WHERE id = ? AND version_needed <= ?",
		     "ti", postgres->cluster_id, (int64_t)CLUSTER_VERSION) > 0)
		return true;
	pg_session_close(&postgres->session);
	snprintf(postgres->session.trouble, sizeof(postgres->session.trouble), "%.500s", err.text);
	return false;
}

enum contact store_tend(struct store *store)
{
	struct postgres *postgres = store->postgres;

	if (postgres->session.connection)
		return CONTACT_KEPT;
	if (postgres->is_reconnecting)
		return CONTACT_NONE;
	if (*postgres->next.trouble || postgres->next.connection)
		postgres->session = postgres->next;
	postgres->next = (struct pg_session){ .kind = SESSION_OF_LOOP };
	if (postgres->session.connection)
		return is_own_cluster(store) ? CONTACT_NEW : CONTACT_NONE;
	postgres->is_reconnecting = true;
	postgres->reconnection = (struct job){ reconnect, .done = on_reconnected };
	job_start(&postgres->reconnection);
	return CONTACT_NONE;
}

const char *store_trouble(const struct store *store)
{
	return store->postgres->session.trouble;
}

int store_require_contact(struct store *store, struct error *err)
{
	if (!store->postgres)
		return 0;
	if (clock_now_ns() - store->postgres->session.answered_ns > CONTACT_LASTS_NS)
		return db_count(store, err, "SELECT 0", "") < 0 ? -1 : 0;
	return pg_session_require(&store->postgres->session, err);
}

bool store_take_news(struct store *store)
{
	bool has_news = store->postgres && store->postgres->session.has_news;

	if (has_news)
		store->postgres->session.has_news = false;
	return has_news;
}

struct cidr store_own_address(const struct store *store)
{
	union {
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} name = { 0 };

	getsockname(PQsocket(store->postgres->session.connection), (struct sockaddr *)&name,
		    &(socklen_t){ sizeof(name) });
	if (name.v4.sin_family == AF_INET6)
		return cidr_from_bytes(&name.v6.sin6_addr, sizeof(name.v6.sin6_addr));
	if (name.v4.sin_family != AF_INET)
		name.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	return cidr_from_bytes(&name.v4.sin_addr, sizeof(name.v4.sin_addr));
}

struct store *store_borrow(struct store *store)
{
	struct store *lent = store->postgres->for_jobs;
	struct pg_session *session = &lent->postgres->session;
	struct error ignored;

	pthread_mutex_lock(&lent->postgres->jobs_turn);
	/* If there is none afterwards, the job's first query says so. */
	if (store_require_contact(lent, &ignored) < 0) {
		pg_session_close(session);
		pg_session_open(session, lent->postgres->url, lent->postgres->node_id, &ignored);
	}
	return lent;
}

void store_give_back(struct store **lent)
{
	pthread_mutex_unlock(&(*lent)->postgres->jobs_turn);
}
