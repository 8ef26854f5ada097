#include "api/core/upkeep/janitor.h"

#include "api/core/audit.h"
#include "api/core/lifecycle/sandbox.h"
#include "api/core/lifecycle/snapshots.h"
#include "api/core/lifecycle/spares.h"
#include "api/core/upkeep/closing.h"
#include "api/core/upkeep/upgrade.h"
#include "api/model/paths.h"
#include "api/store/account_rows.h"
#include "api/store/archive_rows.h"
#include "api/store/image_rows.h"
#include "api/store/leftovers.h"
#include "api/store/sandbox_rows.h"
#include "api/store/snapshot_rows.h"
#include "api/store/volume_rows.h"

#define IDLE_MS 60000
#define BUSY_MS 200
/* In one round, so that the loop is never held for long. */
#define ACTIONS_MAX 32

static bool last_round_failed;

/* Gives 1 if it has acted, 0 if it must wait, or -1. */
typedef int action(struct core *core, const char *id, struct error *err);

static int erase_account(struct core *core, const char *id, struct error *err)
{
	struct account_row row;
	int found = account_rows_find(core->store, id, &row, err);

	if (found <= 0 || account_erase(core, &row, err) < 0)
		return found ? -1 : 0;
	audit_note_retention(core, row.serial, "POST /v1/account/erase", row.id, "");
	return 1;
}

static int delete_sandbox(struct core *core, const char *id, struct error *err)
{
	autorow struct sandbox_row row = { 0 };
	int found = sandbox_rows_get(core->store, id, &row, err);

	if (found <= 0 || sandbox_delete(core, &row, err) < 0)
		return found ? -1 : 0;
	audit_note_retention(core, row.account, "DELETE /v1/sandboxes/{}", row.id, row.name);
	return 1;
}

static int give_order(struct core *core, const char *id, struct order order, struct error *err)
{
	autorow struct sandbox_row row = { 0 };
	int found = sandbox_rows_get(core->store, id, &row, err);

	/* One of a lost node becomes ours first, and gets the order in the next round. */
	if (found > 0 && !core_owns(core, &row))
		return archive_rows_hand_over(core->store, &row, core->node_id, err);
	return found <= 0 ? found : sandbox_insist(core, &row, &order);
}

static int archive_sandbox(struct core *core, const char *id, struct error *err)
{
	return give_order(core, id,
			  (struct order){ ORDER_STOP, .compulsion = "its account was closed" },
			  err);
}

static int renew_sandbox(struct core *core, const char *id, struct error *err)
{
	return give_order(core, id, (struct order){ .kind = ORDER_RENEW }, err);
}

static int delete_snapshot(struct core *core, const char *id, struct error *err)
{
	autosnapshot struct snapshot_row row = { 0 };
	int found = snapshot_rows_get(core->store, id, &row, err);

	if (found <= 0 || snapshots_remove(core, id, err) < 0)
		return found ? -1 : 0;
	audit_note_retention(core, row.account, "DELETE /v1/snapshots/{}", row.id, row.name);
	return 1;
}

static int delete_share(struct core *core, const char *id, struct error *err)
{
	return shares_remove(core, id, err) ?: 1;
}

void image_remove_files(struct core *core, const char *id)
{
	hold_remove_when_free(core->node, PATH_IMAGES, id);
	spares_forget_image(core, id);
	templates_remove_for_image(core->node, id);
}

int image_remove(struct core *core, const char *id, struct error *err)
{
	if (image_rows_delete(core->store, id, err) < 0)
		return -1;
	image_remove_files(core, id);
	return 0;
}

static int delete_image(struct core *core, const char *id, struct error *err)
{
	return image_remove(core, id, err) ?: 1;
}

int volume_remove(struct core *core, const char *id, struct error *err)
{
	if (volume_rows_delete(core->store, id, err) < 0)
		return -1;
	hold_remove_when_free(core->node, PATH_VOLUMES, id);
	return 0;
}

static int delete_volume(struct core *core, const char *id, struct error *err)
{
	return volume_remove(core, id, err) ?: 1;
}

/* Its resume, or a copy of it, may be on the way. */
static int delete_overdue_sandbox(struct core *core, const char *id, struct error *err)
{
	return sandbox_is_being_changed(core, id) ? 0 : delete_sandbox(core, id, err);
}

static action *const duties[LEFTOVER_KINDS] = {
	[ACCOUNTS_TO_ERASE] = erase_account,	 [SANDBOXES_TO_DELETE] = delete_sandbox,
	[SANDBOXES_TO_STOP] = archive_sandbox,	 [SNAPSHOTS_TO_DELETE] = delete_snapshot,
	[SHARES_TO_DELETE] = delete_share,	 [IMAGES_TO_DELETE] = delete_image,
	[VOLUMES_TO_DELETE] = delete_volume,	 [SANDBOXES_OVERDUE] = delete_overdue_sandbox,
	[SNAPSHOTS_TO_RENEW] = upgrade_snapshot, [SANDBOXES_TO_RENEW] = renew_sandbox,
};

/* Gives 1 if it has found work, 0 if none, or -1. */
static int attend_to(struct core *core, enum leftover kind, struct error *err)
{
	autojson json_t *ids = leftovers_find(core->store, kind, core_now_ns(core) - REOPENING_NS,
					      core_now_ns(core), err);
	int result = ids ? json_array_size(ids) > 0 : -1;

	for (size_t i = 0, actions = 0; i < json_array_size(ids) && actions < ACTIONS_MAX; i++) {
		int acted = duties[kind](core, json_string_value(json_array_get(ids, i)), err);

		actions += acted > 0;
		result = acted < 0 ? -1 : result;
	}
	return result;
}

void janitor_make_round(struct core *core)
{
	bool has_work = false;
	struct error err;

	/* It is woken when the database is back. */
	if (core_require_contact(core, &err) < 0)
		return;
	last_round_failed = false;
	for (enum leftover kind = 0; kind < LEFTOVER_KINDS; kind++) {
		int result = attend_to(core, kind, &err);

		if (result < 0)
			log_line("tidy up: %s", err.text);
		has_work |= result > 0;
		last_round_failed |= result < 0;
	}
	has_work |= upgrades_settle(core, last_round_failed ? &err : NULL);
	core_wake_within(core, CHORE_JANITOR, has_work ? BUSY_MS : IDLE_MS);
}

bool janitor_has_work(const struct core *core)
{
	return last_round_failed || core_is_due_within(core, CHORE_JANITOR, BUSY_MS);
}
