#include "api/core/core.h"

#include "api/node/node.h"
#include "api/store/store.h"

static void on_due(evutil_socket_t fd, short what, void *context)
{
	struct chore_timer *chore = context;

	chore->due_ns = 0;
	if (!chore->core->stopping)
		chore->run(chore->core);
}

void core_set_chore(struct core *core, enum chore chore, void (*run)(struct core *core))
{
	core->chores[chore] =
		(struct chore_timer){ core, run, .timer = timer_new(on_due, &core->chores[chore]) };
}

bool core_is_due_within(const struct core *core, enum chore chore, uint64_t ms)
{
	return core->chores[chore].due_ns && core->chores[chore].due_ns <= clock_deadline(ms);
}

void core_wake_within(struct core *core, enum chore chore, uint64_t ms)
{
	if (!core->chores[chore].timer || core_is_due_within(core, chore, ms))
		return;
	core->chores[chore].due_ns = clock_deadline(ms);
	timer_set(core->chores[chore].timer, ms);
}

void core_wake(struct core *core, enum chore chore)
{
	core_wake_within(core, chore, 0);
}

void core_settle_access(struct core *core)
{
	core->ways->review_ports(core, NULL);
	core_wake(core, CHORE_REVOCATION);
	core_wake(core, CHORE_WITHDRAWALS);
	core_wake(core, CHORE_JANITOR);
	core_wake_within(core, CHORE_PURGE, PURGE_SOON_MS);
}

int core_require_contact(const struct core *core, struct error *err)
{
	if (store_require_contact(core->store, err) < 0)
		return -1;
	if (core->cluster && !core->cluster->is_in_step)
		return fault_set(
			err, FAULT_PASSING,
			"this node is catching up with the cluster's database; try again shortly");
	return 0;
}

struct member *core_member(const struct core *core, const char *id)
{
	return core->cluster ? members_find(&core->cluster->members, id) : NULL;
}

bool core_has_lost(const struct core *core, const struct sandbox_row *row)
{
	const struct member *member = core_owns(core, row) ? NULL : core_member(core, row->node);

	return member && member->is_lost &&
	       !(sandbox_state_is_at_rest(row->state) && row->upload.is_current);
}

uint64_t core_now_ns(const struct core *core)
{
	return clock_wall_ns() + core->host->clock_ahead_ns;
}

json_t *core_destination_rules(const struct core *core)
{
	const struct net_facts *facts = node_facts(core->node);
	json_t *blocked = json_pack("[s]", cidr_text(&facts->subnet));

	if (facts->ipv6.family)
		json_array_append_new(blocked, json_string(cidr_text(&facts->ipv6)));
	json_array_extend(blocked, core->settings->block);
	return json_pack("{sb so sO}", "offline", core->settings->offline, "blocked", blocked,
			 "allowed", core->settings->allow_internal);
}
