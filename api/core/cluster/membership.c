#include "api/core/cluster/membership.h"

#include <signal.h>

#include "api/core/cluster/catching_up.h"
#include "api/core/cluster/collection.h"
#include "api/core/cluster/moves.h"
#include "api/core/cluster/routing.h"
#include "api/core/cluster/sweep.h"
#include "api/core/cluster/uploads.h"
#include "api/core/lifecycle/egress.h"
#include "api/core/lifecycle/life.h"
#include "api/core/upkeep/start.h"
#include "api/store/node_rows.h"
#include "lib/base/version.h"

#define BEAT_MS 400
#define BEATS_FOR_A_LIST 2
#define LOST_AFTER_MS 20000
/* When the database is back, all nodes have been silent. Each gets this long to say that it lives.
 */
#define GRACE_MS 8000

static struct {
	const uint8_t *owner_key_hash;
	uint64_t judges_from_ns;
	unsigned beats;
	char logged_trouble[512];
} membership;

struct member membership_describe(const struct settings *settings, const struct store *store)
{
	struct member own = { .version = SANDBOXER_VERSION };
	struct endpoint endpoint = settings->node_listen;

	if (settings->node_name)
		copy_text(own.name, settings->node_name);
	else
		gethostname(own.name, sizeof(own.name) - 1);
	if (endpoint_is_wildcard(&endpoint))
		endpoint.address = store_own_address(store);
	endpoint_format(&endpoint, own.address);
	return own;
}

static void weigh(struct core *core, struct member *own)
{
	own->sandboxes = life_count_guests(core, &own->memory_used_mib);
	own->memory_limit_mib = settings_memory_limit_mib(core->settings);
	own->is_accepting = !core->stopping && own->sandboxes < MONITORS_MAX &&
			    storage_require_room(&(struct error){ 0 }) == 0;
}

void membership_weigh_self(struct core *core)
{
	struct member *own = core_member(core, core->node_id);

	if (own)
		weigh(core, own);
}

int membership_refresh(struct core *core, struct error *err)
{
	struct cluster *cluster = core->cluster;

	if (node_rows_list(core->store, &cluster->members, err) < 0)
		return -1;

	const struct member *own = core_member(core, core->node_id);

	if (own && own->draining && !cluster->draining)
		core_wake(core, CHORE_MOVES);
	cluster->draining = own ? own->draining : DRAINING_NO;
	return 0;
}

static int store_as_lost(struct core *core, const struct member *member, struct error *err)
{
	int is_ours = node_rows_mark_lost(core->store, member->id, LOST_AFTER_MS, err);
	autojson json_t *guests =
		is_ours > 0 ? node_rows_guests(core->store, member->id, err) : NULL;
	json_t *guest;
	size_t i;

	json_array_foreach(guests, i, guest)
		if (life_announce(core, number_field(guest, "account"), "sandbox.lost",
				  json_pack("{sO sO}", "sandboxId", given(guest, "id"), "parentId",
					    json_object_get(guest, "parentId")),
				  err) < 0)
			return -1;
	return is_ours > 0 && !guests ? -1 : is_ours;
}

static void find_the_lost(struct core *core)
{
	struct error err;

	for_each_member(member, &core->cluster->members) {
		if (member->is_lost || member->silent_ms < LOST_AFTER_MS ||
		    clock_ms_until(membership.judges_from_ns) ||
		    store_atomically(core->store, &err, store_as_lost(core, member, &err)) <= 0)
			continue;
		log_line("the node %s is lost", member->name);
		member->is_lost = true;
		catching_up_with_news(core);
	}
}

/* What the last daemon left cannot be taken up twice, so after a failure the next one does it. */
static void start_core(struct core *core)
{
	struct error err;

	transit_tidy(true);
	if (core_start(core, membership.owner_key_hash, &err) < 0) {
		log_line("%s", err.text);
		raise(SIGKILL);
	}
	core->cluster->has_started = true;
}

static int get_in_step(struct core *core, struct error *err)
{
	struct member own = membership_describe(core->settings, core->store);
	struct cluster *cluster = core->cluster;

	if (node_rows_register(core->store, &own, core->settings->block, err) < 0 ||
	    node_rows_list(core->store, &cluster->members, err) < 0)
		return -1;
	if (!cluster->has_started) {
		const struct member *stored = core_member(core, core->node_id);

		if (ssh_port_rows_offer(core->store, &core->settings->ssh, err) < 0 ||
		    (stored && stored->draining == DRAINING_UNTIL_RESTART &&
		     node_rows_set_draining(core->store, core->node_id, DRAINING_NO, err) < 0))
			return -1;
		start_core(core);
		membership_refresh(core, err);
	} else if (catching_up_with_sandboxes(core, err) < 0) {
		return -1;
	}
	log_line("in step with the cluster, as %s at %s", own.name, own.address);
	*membership.logged_trouble = '\0';
	membership.judges_from_ns = clock_deadline(GRACE_MS);
	membership.beats = 0;
	cluster->is_in_step = true;
	catching_up_with_news(core);
	return 0;
}

static void fall_out_of_step(struct core *core, const char *trouble)
{
	if (*trouble && !text_equal(trouble, membership.logged_trouble))
		log_line("the cluster's database: %s", trouble);
	copy_text(membership.logged_trouble, trouble);
	if (core->cluster->is_in_step)
		egress_review_secrets(core);
	core->cluster->is_in_step = false;
}

static int report(struct core *core, struct error *err)
{
	autobuffer struct buffer warm = { 0 };
	struct member own = { 0 };

	weigh(core, &own);
	templates_list_images(core->node, WARM_IMAGES_MAX, &warm);
	copy_text(own.warm_images, buffer_text(&warm));

	enum report_outcome outcome = node_rows_report(core->store, &own, err);

	if (outcome == REPORT_WAS_REMOVED)
		return error_set(err, 0,
				 "this node was removed, and joins again without its sandboxes");
	if (outcome == REPORT_HAS_TASKS && !core->stopping)
		catching_up_with_tasks(core);
	return MIN(outcome, 0);
}

static void beat(evutil_socket_t fd, short what, void *context)
{
	struct core *core = context;
	enum contact contact = core->stopping ? CONTACT_KEPT : store_tend(core->store);
	struct error err;

	if (contact == CONTACT_NONE || (core->stopping && !core->cluster->is_in_step)) {
		fall_out_of_step(core, store_trouble(core->store));
		return;
	}
	if (((contact == CONTACT_NEW || !core->cluster->is_in_step) &&
	     get_in_step(core, &err) < 0) ||
	    report(core, &err) < 0) {
		fall_out_of_step(core, text_or_null(store_trouble(core->store)) ?: err.text);
		return;
	}

	if (!core->stopping && catching_up_is_owed(core))
		catching_up_with_sandboxes(core, &err);

	bool has_news = store_take_news(core->store);

	if ((has_news || membership.beats++ % BEATS_FOR_A_LIST == 0) &&
	    membership_refresh(core, &err) == 0)
		find_the_lost(core);
	if (has_news)
		catching_up_with_news(core);
}

void membership_start(struct core *core, const uint8_t owner_key_hash[SECRET_HASH_SIZE])
{
	membership.owner_key_hash = owner_key_hash;
	core->cluster->route = routing_take;
	core->cluster->undeleted = json_array();
	core->cluster->bucket =
		(struct bucket){ core->node, core->host->bucket_fd, core->settings->bucket };
	core_set_chore(core, CHORE_UPLOADS, uploads_begin);
	core_set_chore(core, CHORE_SWEEP, sweep_begin);
	core_set_chore(core, CHORE_COLLECTION, collection_begin);
	core_set_chore(core, CHORE_MORE_COLLECTION, collection_go_on);
	core_set_chore(core, CHORE_MOVES, moves_advance);
	timer_new_repeating(beat, core, BEAT_MS);
	beat(-1, 0, core);
}
