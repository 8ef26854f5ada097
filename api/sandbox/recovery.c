/* What the last daemon left, in whatever state it ended. */
#include <stdio.h>

#include "api/account/usage.h"
#include "api/model/paths.h"
#include "api/net/ssh_forward.h"
#include "api/sandbox/life.h"
#include "api/store/account_rows.h"
#include "api/store/pool.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"

struct recovery {
	struct daemon *daemon;
	json_t *known_ids;
};

/* Template builders, for one, have no row. */
static void remove_if_orphan(void *context, const char *name)
{
	struct recovery *recovery = context;
	struct sandbox_row row = { .state = SANDBOX_DELETING };

	snprintf(row.id, sizeof(row.id), "%.*s", (int)MIN(strcspn(name, "."), MACHINE_ID_DIGITS),
		 name);
	if (!is_machine_id(row.id) || json_object_get(recovery->known_ids, row.id))
		return;
	json_object_set_new(recovery->known_ids, row.id, json_true());
	life_add(recovery->daemon, &row);
}

static void take_up(struct daemon *daemon, const struct sandbox_row *row)
{
	autofree char *record = xasprintf(PATH_MONITORS "/%s", row->id);
	autofree char *folder = xasprintf(PATH_SANDBOXES "/%s", row->id);

	pool_tidy(folder);
	if (!row->ephemeral && (row->state == SANDBOX_STOPPED || row->state == SANDBOX_CRASHED))
		return;

	bool may_have_monitor = access(record, F_OK) == 0;

	life_add(daemon, row)->may_have_monitor = may_have_monitor;
	if (!may_have_monitor && (row->state == SANDBOX_RUNNING || row->state == SANDBOX_PAUSED))
		usage_note_downtime(daemon->db, row->id);
}

static bool is_of_open_account(struct daemon *daemon, const struct sandbox_row *row)
{
	struct account_row account;
	struct error ignored;

	return account_rows_get(daemon->db, row->account, &account, &ignored) > 0 &&
	       account.state == ACCOUNT_OPEN;
}

/* A port that is taken, or out of range, is given up. The second round finds another. */
static int open_ssh_forwards(struct daemon *daemon, bool for_those_without, struct error *err)
{
	autofinalize sqlite3_stmt *query = sandbox_rows_all(daemon->db, err);
	struct sandbox_row row;
	int found;

	while ((found = sandbox_rows_next(query, &row, err)) > 0) {
		uint16_t before = row.ssh_port;

		if (!row.ephemeral && row.state != SANDBOX_CREATING &&
		    row.state != SANDBOX_DELETING && !before == for_those_without &&
		    is_of_open_account(daemon, &row))
			ssh_forward_open(daemon, &row);
		if (row.ssh_port != before && sandbox_rows_update(daemon->db, &row, err) < 0)
			log_line("sandbox %s: %s", row.id, err->text);
		sandbox_row_free(&row);
	}
	return found;
}

static int take_up_all(struct recovery *recovery, struct error *err)
{
	autofinalize sqlite3_stmt *query = sandbox_rows_all(recovery->daemon->db, err);
	struct sandbox_row row;
	int found;

	while ((found = sandbox_rows_next(query, &row, err)) > 0) {
		json_object_set_new(recovery->known_ids, row.id, json_true());
		take_up(recovery->daemon, &row);
		sandbox_row_free(&row);
	}
	return found;
}

int sandboxes_recover(struct daemon *daemon, struct error *err)
{
	autojson json_t *known_ids = json_object();
	struct recovery recovery = { daemon, known_ids };
	struct sandbox *sandbox;

	if (open_ssh_forwards(daemon, false, err) < 0 || open_ssh_forwards(daemon, true, err) < 0 ||
	    take_up_all(&recovery, err) < 0)
		return -1;
	/* Stored, so that their names and idempotency keys are free at once. */
	TAILQ_FOREACH(sandbox, &daemon->sandboxes, link)
		if (sandbox->row.ephemeral || sandbox->row.state == SANDBOX_CREATING)
			life_note_state(sandbox, SANDBOX_DELETING, "");
	pool_list(PATH_MONITORS, remove_if_orphan, &recovery);
	pool_list(PATH_SANDBOXES, remove_if_orphan, &recovery);
	pool_list(PATH_SOCKETS, remove_if_orphan, &recovery);
	life_advance_all(daemon);
	return 0;
}
