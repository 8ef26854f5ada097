#include "api/core/cluster/reach.h"

#include "api/core/cluster/membership.h"
#include "api/core/lifecycle/life.h"
#include "api/core/quota.h"
#include "api/store/archive_rows.h"
#include "api/store/node_rows.h"
#include "api/store/port_rows.h"
#include "api/store/sandbox_rows.h"

struct member *reach_place(struct core *core, struct wish wish)
{
	uint64_t chance;

	membership_weigh_self(core);
	random_bytes(&chance, sizeof(chance));
	wish.asker = core->node_id;

	struct member *chosen = members_choose(&core->cluster->members, &wish, chance);

	if (chosen)
		chosen->memory_used_mib += wish.memory_mib;
	return chosen;
}

struct member *reach_place_elsewhere(struct core *core, const struct sandbox_spec *spec)
{
	return reach_place(core, (struct wish){ spec->memory_mib, spec->image_id, "",
						.refusers = core->node_id });
}

static enum reach_way reach_own(struct core *core, struct sandbox_row *row, bool wakes,
				struct error *err)
{
	if (!wakes || !sandbox_state_is_at_rest(row->state) || life_find(core, row->id) ||
	    life_admit_new(core, 1, row->spec.memory_mib, err) == 0 ||
	    core->cluster->cannot_upload || !reach_place_elsewhere(core, &row->spec))
		return REACH_HERE;
	row->is_moving = true;
	row->moves_paused = false;
	if (row->expires_ns && row->expires_ns <= clock_wall_ns())
		row->expires_ns =
			row->spec.ttl_ms ? clock_wall_ns() + row->spec.ttl_ms * NS_PER_MS : 0;
	if (quota_admit_resume(core->store, row, err) < 0 ||
	    sandbox_rows_update(core->store, row, err) < 0 ||
	    sandbox_rows_set_moving(core->store, row, err) < 0)
		return REACH_FAILED;
	core_wake(core, CHORE_MOVES);
	return REACH_LATER;
}

enum reach_way reach_sandbox_row(struct core *core, struct sandbox_row *row, bool wakes,
				 const struct member **there, struct error *err)
{
	/* It may have joined, or come back, a moment ago. */
	if (*row->node && (!core_member(core, row->node) || core_has_lost(core, row)))
		membership_refresh(core, err);
	*there = core_member(core, row->node);
	if (core_has_lost(core, row))
		return REACH_LOST;
	if (row->is_moving)
		return REACH_LATER;
	if (core_owns(core, row))
		return reach_own(core, row, wakes, err);
	if (member_is_present(*there) || !sandbox_state_is_at_rest(row->state) ||
	    !row->upload.is_current)
		return *there ? REACH_THERE : REACH_LATER;
	return archive_rows_hand_over(core->store, row, core->node_id, err) < 0 ? REACH_FAILED
										: REACH_LATER;
}

enum reach_way reach_sandbox_id(struct core *core, const char *id, enum waking waking,
				const struct member **there, struct error *err)
{
	autorow struct sandbox_row row = { 0 };
	int found = core_require_contact(core, err) ?: sandbox_rows_get(core->store, id, &row, err);

	if (found <= 0)
		return found ? REACH_FAILED : REACH_HERE;
	return reach_sandbox_row(core, &row,
				 waking == WAKE_ALWAYS ||
					 (waking == WAKE_IF_ASLEEP && sandbox_is_asleep(&row)),
				 there, err);
}

int reach_find_port(struct core *core, const char *label, struct port_row *row, struct error *err)
{
	return port_rows_find(core->store, label, row, err);
}

int reach_find_ssh_port(struct core *core, uint16_t port, char id[MACHINE_ID_SIZE],
			struct error *err)
{
	return ssh_port_rows_find(core->store, port, id, err);
}

uint16_t reach_take_ssh_port(struct core *core, const char *id)
{
	int port = ssh_port_rows_take(core->store, id, &core->settings->ssh, &(struct error){ 0 });

	return MAX(port, 0);
}
