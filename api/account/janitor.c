#include "api/account/janitor.h"

#include "api/account/audit.h"
#include "api/account/closing.h"
#include "api/account/usage.h"
#include "api/image/import.h"
#include "api/sandbox/sandbox.h"
#include "api/sandbox/snapshots.h"
#include "api/secrets/share.h"
#include "api/secrets/upgrade.h"
#include "api/store/snapshot_rows.h"
#include "lib/base/log.h"

#define IDLE_MS 60000
#define BUSY_MS 200
/* In one round, so that the loop is never held for long. */
#define ACTIONS_MAX 32

#define OF_ACCOUNTS(condition) "account IN (SELECT id FROM accounts WHERE " condition ")"
#define SANDBOXES "SELECT id FROM sandboxes WHERE state != 'deleting' AND "

/* Gives 1 if it has acted, 0 if it must wait, or -1. */
typedef int action(struct daemon *daemon, const char *id, struct error *err);

static int erase_account(struct daemon *daemon, const char *id, struct error *err)
{
	struct account_row row;
	int found = account_rows_find(daemon->db, id, &row, err);

	if (found <= 0 || account_erase(daemon, &row, err) < 0)
		return found ? -1 : 0;
	audit_note_retention(row.serial, "POST /v1/account/erase", row.id, "");
	return 1;
}

static int delete_sandbox(struct daemon *daemon, const char *id, struct error *err)
{
	autorow struct sandbox_row row = { 0 };
	int found = sandbox_rows_get(daemon->db, id, &row, err);

	if (found <= 0 || sandbox_delete(daemon, &row, err) < 0)
		return found ? -1 : 0;
	audit_note_retention(row.account, "DELETE /v1/sandboxes/{}", row.id, row.name);
	return 1;
}

static int give_order(struct daemon *daemon, const char *id, struct order order, struct error *err)
{
	autorow struct sandbox_row row = { 0 };
	int found = sandbox_rows_get(daemon->db, id, &row, err);

	return found <= 0 ? found : sandbox_insist(daemon, &row, &order);
}

static int archive_sandbox(struct daemon *daemon, const char *id, struct error *err)
{
	return give_order(daemon, id,
			  (struct order){ ORDER_STOP, .compulsion = "its account was closed" },
			  err);
}

static int renew_sandbox(struct daemon *daemon, const char *id, struct error *err)
{
	return give_order(daemon, id, (struct order){ .kind = ORDER_RENEW }, err);
}

static int renew_snapshot(struct daemon *daemon, const char *id, struct error *err)
{
	return upgrade_snapshot(daemon, id, err) ?: 1;
}

static int delete_snapshot(struct daemon *daemon, const char *id, struct error *err)
{
	autosnapshot struct snapshot_row row = { 0 };
	int found = snapshot_rows_get(daemon->db, id, &row, err);

	if (found <= 0 || snapshots_remove(daemon, id, err) < 0)
		return found ? -1 : 0;
	audit_note_retention(row.account, "DELETE /v1/snapshots/{}", row.id, row.name);
	return 1;
}

static int delete_share(struct daemon *daemon, const char *id, struct error *err)
{
	return share_remove(daemon, id, err) ?: 1;
}

static int delete_image(struct daemon *daemon, const char *id, struct error *err)
{
	return image_remove(daemon, id, err) ?: 1;
}

static const struct duty {
	const char *
		query; /* of ids; ?1 is the time before which a closed account cannot be reopened */
	action *act;
} duties[] = {
	{ "SELECT public_id FROM accounts WHERE state = 'closed' AND closed_ns <= ?1",
	  erase_account },
	{ SANDBOXES OF_ACCOUNTS("state = 'erased'"), delete_sandbox },
	{ SANDBOXES "(ephemeral OR state = 'creating') AND " OF_ACCOUNTS("state = 'closed'"),
	  delete_sandbox },
	{ SANDBOXES "state IN ('stopped', 'crashed') AND " OF_ACCOUNTS("zero_retention"),
	  delete_sandbox },
	{ SANDBOXES "state IN ('running', 'paused') AND " OF_ACCOUNTS("state = 'closed'"),
	  archive_sandbox },
	{ "SELECT id FROM snapshots WHERE " OF_ACCOUNTS("state = 'erased'"), delete_snapshot },
	{ "SELECT id FROM snapshots WHERE name IS NOT NULL AND " OF_ACCOUNTS("zero_retention"),
	  delete_snapshot },
	{ "SELECT id FROM snapshots WHERE is_discarded", delete_snapshot },
	{ "SELECT id FROM shares WHERE snapshot_id NOT IN (SELECT id FROM snapshots)",
	  delete_share },
	{ "SELECT id FROM images WHERE " OF_ACCOUNTS("state = 'erased'"), delete_image },
	{ "SELECT s.id FROM " SQL_OUTDATED("snapshots"), renew_snapshot },
	{ "SELECT s.id FROM " SQL_OUTDATED("sandboxes") " AND s.state != 'deleting'",
	  renew_sandbox },
	{ SANDBOXES "spec ->> '$.snapshots' IS NOT 0 AND " OF_ACCOUNTS("snapshots_off"),
	  renew_sandbox },
	{ SANDBOXES "spec ->> '$.monitoring' IS NOT 0 AND " OF_ACCOUNTS("monitoring_off"),
	  renew_sandbox },
};

/* Gives 1 if it has found work, 0 if none, or -1. */
static int attend_to(struct daemon *daemon, const struct duty *duty, struct error *err)
{
	autojson json_t *ids = db_texts(
		db_query(daemon->db, err, duty->query, "i", daemon_now_ns(daemon) - REOPENING_NS),
		err);
	int result = ids ? json_array_size(ids) > 0 : -1;

	for (size_t i = 0, actions = 0; i < json_array_size(ids) && actions < ACTIONS_MAX; i++) {
		int acted = duty->act(daemon, json_string_value(json_array_get(ids, i)), err);

		actions += acted > 0;
		result = acted < 0 ? -1 : result;
	}
	return result;
}

static void make_round(evutil_socket_t fd, short what, void *context)
{
	struct daemon *daemon = context;
	bool has_work = false, has_failed = false;
	struct error err;

	if (daemon->stopping)
		return;
	for (const struct duty *duty = duties; duty < duties + ARRAY_SIZE(duties); duty++) {
		int result = attend_to(daemon, duty, &err);

		if (result < 0)
			log_line("tidy up: %s", err.text);
		has_work |= result > 0;
		has_failed |= result < 0;
	}
	upgrades_settle(daemon, has_failed ? &err : NULL);
	daemon->janitor_has_work = has_work || has_failed;
	timer_set(daemon->janitor_timer, has_work ? BUSY_MS : IDLE_MS);
}

static void on_heartbeat(evutil_socket_t fd, short what, void *context)
{
	usage_note_alive(((struct daemon *)context)->db);
}

void janitor_start(struct daemon *daemon)
{
	daemon->janitor_timer = evtimer_new(daemon->base, make_round, daemon);
	timer_set(event_new(daemon->base, -1, EV_PERSIST, on_heartbeat, daemon), IDLE_MS);
	janitor_wake(daemon);
}

void janitor_wake(struct daemon *daemon)
{
	daemon->janitor_has_work = true;
	timer_set(daemon->janitor_timer, 0);
}
