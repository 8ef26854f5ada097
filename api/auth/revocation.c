#include "api/auth/revocation.h"

#include "api/desktop/viewer.h"
#include "api/store/db.h"
#include "lib/base/clock.h"

/* The wall clock can be stepped. */
#define SLEEP_NS_MAX (60 * NS_PER_S)

void revocation_check_by(struct daemon *daemon, uint64_t due_ns)
{
	uint64_t now = daemon_now_ns(daemon);

	if (evtimer_pending(daemon->revocation_timer, NULL) && daemon->revocation_due_ns <= due_ns)
		return;
	daemon->revocation_due_ns = due_ns;
	timer_set(daemon->revocation_timer,
		  MIN(due_ns - MIN(due_ns, now), SLEEP_NS_MAX) / NS_PER_MS);
}

/* sql gives the time at which the row with this id ends, or no row. */
static bool has_ended(struct daemon *daemon, const char *sql, const char *id)
{
	struct error ignored;
	int64_t end_ns = db_number(db_query(daemon->db, &ignored, sql, "t", id), &ignored);

	if (end_ns <= (int64_t)daemon_now_ns(daemon))
		return true;
	if (end_ns != INT64_MAX)
		revocation_check_by(daemon, end_ns);
	return false;
}

static bool has_lost_its_right(struct daemon *daemon, const struct exchange_tag *tag)
{
	static const char key[] =
		"SELECT iif(expires_ns, expires_ns, 0x7fffffffffffffff) FROM keys WHERE id = ?";
	static const char pass[] = "SELECT expires_ns FROM passes WHERE id = ?";

	return (*tag->key_id && has_ended(daemon, key, tag->key_id)) ||
	       (*tag->pass_id && has_ended(daemon, pass, tag->pass_id));
}

static bool is_doomed(void *daemon, const struct exchange *exchange)
{
	return has_lost_its_right(daemon, &exchange->tag);
}

bool revocation_has_come(struct daemon *daemon, const struct exchange *exchange)
{
	return has_lost_its_right(daemon, &exchange->tag);
}

void revocation_watch(struct daemon *daemon, struct exchange *exchange, const struct caller *caller)
{
	memcpy(exchange->tag.key_id, caller->key.id, MACHINE_ID_SIZE);
	memcpy(exchange->tag.pass_id, caller->pass_id, MACHINE_ID_SIZE);
	if (caller->key.expires_ns)
		revocation_check_by(daemon, caller->key.expires_ns);
	if (*caller->pass_id)
		revocation_check_by(daemon, caller->pass_expires_ns);
}

static void check(evutil_socket_t fd, short what, void *context)
{
	struct daemon *daemon = context;

	for (size_t i = 0; i < ARRAY_SIZE(daemon->servers); i++)
		http_server_cut(&daemon->servers[i], is_doomed, daemon);
	viewers_cut(daemon, has_lost_its_right);
}

void revocation_start(struct daemon *daemon)
{
	daemon->revocation_timer = evtimer_new(daemon->base, check, daemon);
}
