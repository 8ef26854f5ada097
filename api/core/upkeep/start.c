#include "api/core/upkeep/start.h"

#include "api/core/audit.h"
#include "api/core/lifecycle/ceilings.h"
#include "api/core/lifecycle/life.h"
#include "api/core/lifecycle/spares.h"
#include "api/core/revocation.h"
#include "api/core/upkeep/delivery.h"
#include "api/core/upkeep/janitor.h"
#include "api/core/upkeep/purge.h"
#include "api/core/upkeep/upgrade.h"
#include "api/core/upkeep/withdrawal.h"
#include "api/model/objects/scopes.h"
#include "api/model/paths.h"
#include "api/store/access_rows.h"
#include "api/store/account_rows.h"
#include "api/store/archive_rows.h"
#include "api/store/image_rows.h"
#include "api/store/key_rows.h"
#include "api/store/node_rows.h"
#include "api/store/snapshot_rows.h"
#include "api/store/usage_rows.h"
#include "api/store/volume_rows.h"
#include "lib/home/home.h"

#define HEARTBEAT_MS 60000
/* For the last answers to go out. */
#define FAREWELL_US 50000

static int replace_owner_key(struct core *core, const uint8_t hash[SECRET_HASH_SIZE],
			     struct error *err)
{
	struct store *store = core->store;
	int64_t is_first = core->cluster ? node_rows_is_founder(store, err) : 1;
	struct key_row known, key = { .account = account_rows_first_operator(store, 0, err),
				      .scopes = SCOPES_ALL };

	snprintf(key.name, sizeof(key.name), OWNER_KEY_NAME "%s%s", is_first ? "" : ":",
		 is_first ? "" : core->node_id);

	autojson json_t *earlier =
		is_first < 0 ? NULL : key_rows_other_owners(store, key.name, hash, err);
	int is_known = key_rows_by_hash(store, hash, &known, err);

	if (key.account < 0 || !earlier || is_known < 0)
		return -1;
	for_each_text(id, earlier)
		if (access_rows_revoke_key(store, id, err) < 0)
			return -1;
	if (!(is_known && text_equal(known.name, key.name)) &&
	    key_rows_insert(store, &key, hash, err) < 0)
		return -1;
	return key_rows_note_owners(store, hash, err);
}

/* A secret that is new revokes the last key, unless the API gave it to that key. */
static int install_owner_key(struct core *core, const uint8_t hash[SECRET_HASH_SIZE],
			     struct error *err)
{
	struct store *store = core->store;
	int64_t is_known = key_rows_is_owners(store, hash, err);
	int64_t was_revoked = is_known ? 0 : key_rows_was_revoked(store, hash, err);

	if (was_revoked > 0)
		log_line(HOME_OWNER_KEY " holds a key that was revoked or replaced; put the "
					"current one there, or remove the file to get a new one");
	if (is_known || was_revoked)
		return is_known < 0 || was_revoked < 0 ? -1 : 0;
	return store_atomically(store, err, replace_owner_key(core, hash, err))
		       ?: store_sync(store, err);
}

static bool is_stored(void *context, const char *parent, const char *id)
{
	struct store *store = ((struct core *)context)->store;
	struct error ignored;

	if (store_is_shared(store))
		return archive_rows_get(store, id, &(struct archive_row){ 0 }, &ignored);
	return (text_equal(parent, PATH_IMAGES) ? image_rows_have
		: text_equal(parent, PATH_VOLUMES)
			? volume_rows_have
			: snapshot_rows_have_folder)(store, id, &ignored);
}

static int sync_store(void *core, struct error *err)
{
	return store_sync(((struct core *)core)->store, err);
}

static void on_removed(void *core)
{
	core_wake_within(core, CHORE_PURGE, PURGE_SOON_MS);
}

static void on_heartbeat(evutil_socket_t fd, short what, void *store)
{
	usage_rows_note_alive(store);
}

void core_prepare(struct core *core)
{
	TAILQ_INIT(&core->sandboxes);
	core_set_chore(core, CHORE_AUDIT, audit_flush);
	core_set_chore(core, CHORE_REVOCATION, revocation_cut_calls);
	core_set_chore(core, CHORE_CEILINGS, ceilings_divide);
	core_set_chore(core, CHORE_WITHDRAWALS, withdrawals_begin);
	core_set_chore(core, CHORE_DELIVERIES, deliveries_begin);
	core_set_chore(core, CHORE_JANITOR, janitor_make_round);
	core_set_chore(core, CHORE_PURGE, purge_begin);
}

int core_start(struct core *core, const uint8_t owner_key_hash[SECRET_HASH_SIZE], struct error *err)
{
	if (install_owner_key(core, owner_key_hash, err) < 0)
		return -1;
	node_start(core->node, &(struct node_events){ core, is_stored, sync_store, on_removed });
	upgrades_recover(core);
	if (sandboxes_recover(core, err) < 0)
		return -1;
	usage_rows_note_alive(core->store);
	timer_new_repeating(on_heartbeat, core->store, HEARTBEAT_MS);
	spares_start(core);
	core_settle_access(core);
	core_wake(core, CHORE_DELIVERIES);
	return 0;
}

void core_note_idle(void *context)
{
	struct core *core = context;

	if (core->stopping && TAILQ_EMPTY(&core->sandboxes))
		event_base_loopexit(loop_base(), &(struct timeval){ .tv_usec = FAREWELL_US });
}

void core_stop(struct core *core, bool leaves_sandboxes_running)
{
	if (core->stopping)
		return;
	log_line("stopping%s", leaves_sandboxes_running ? "; sandboxes go on running" : "");
	core->stopping = true;
	core->leaves_sandboxes_running = leaves_sandboxes_running;
	node_stop(core->node);
	life_advance_all(core);
	if (!core->cluster || core->cluster->has_started)
		spares_discard_unwanted(core);
	if (!jobs_are_running())
		core_note_idle(core);
}

void core_finish(struct core *core)
{
	/* One may have begun in the last moment, and have the store. */
	while (jobs_are_running())
		event_base_loop(loop_base(), EVLOOP_ONCE);
	audit_flush(core);
	usage_rows_note_alive(core->store);
}
