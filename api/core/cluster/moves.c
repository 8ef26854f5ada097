#include "api/core/cluster/moves.h"

#include "api/core/cluster/reach.h"
#include "api/core/lifecycle/life.h"
#include "api/model/paths.h"
#include "api/store/archive_rows.h"
#include "api/store/sandbox_rows.h"

#define MOVES_AT_ONCE 4
#define LOOK_AGAIN_MS 1000
/* Before a sandbox that could not be moved is tried again. */
#define AFTER_FAILURE_MS 30000
#define RESUME_AGAIN_MS 2000

/* An order of a move that is under way, or has failed lately. */
struct step {
	LIST_ENTRY(step) link;
	struct core *core;
	char id[MACHINE_ID_SIZE];
	enum order_kind kind;
	struct waiter waiter;
	uint64_t rests_until_ns;
	bool is_unfinished;
};

static LIST_HEAD(, step) steps;

static struct step *find_step(const char *id)
{
	struct step *step;

	LIST_FOREACH(step, &steps, link)
		if (text_equal(step->id, id))
			break;
	return step;
}

static void drop_rested_steps(void)
{
	for (struct step *next, *step = LIST_FIRST(&steps); step; step = next) {
		next = LIST_NEXT(step, link);
		if (!step->waiter.waiting && !clock_ms_until(step->rests_until_ns)) {
			LIST_REMOVE(step, link);
			free(step);
		}
	}
}

static int set_moving(struct core *core, const struct sandbox_row *row, bool is_moving)
{
	struct sandbox *sandbox = life_find(core, row->id);

	struct sandbox_row changed = *row;

	changed.is_moving = is_moving;
	changed.moves_paused = row->state == SANDBOX_PAUSED;
	if (sandbox_rows_set_moving(core->store, &changed, &(struct error){ 0 }) < 0)
		return -1;
	if (sandbox) {
		sandbox->row.is_moving = changed.is_moving;
		sandbox->row.moves_paused = changed.moves_paused;
	}
	return 0;
}

static void on_step_done(struct waiter *waiter, const struct error *failure)
{
	struct step *step = container_of(waiter, struct step, waiter);
	struct sandbox *sandbox = life_find(step->core, step->id);

	core_wake(step->core, CHORE_MOVES);
	if (!sandbox || step->core->stopping || (!failure && step->kind == ORDER_STOP))
		return;
	if (failure && step->kind == ORDER_RESUME &&
	    (fault_status(fault_of(failure)) == 503 || fault_is_shortage(failure))) {
		log_line("sandbox %s: %s; trying again", step->id, failure->text);
		step->rests_until_ns = clock_deadline(RESUME_AGAIN_MS);
		step->is_unfinished = true;
		return;
	}
	/* One that has come back here is not moved again at once. */
	if (step->core->cluster->draining)
		step->rests_until_ns = clock_deadline(AFTER_FAILURE_MS);
	if (failure && sandbox->row.state == SANDBOX_STOPPED) {
		autofree char *reason = xasprintf(
			"it was being moved, and could not be resumed: %s", failure->text);

		life_note(sandbox, EVENT_STOP, reason);
	}
	set_moving(step->core, &sandbox->row, false);
}

static void begin_step(struct core *core, const struct sandbox_row *row, enum order_kind kind)
{
	struct step *step = xcalloc(1, sizeof(*step));

	*step = (struct step){ .core = core, .kind = kind, .waiter.on_done = on_step_done };
	memcpy(step->id, row->id, MACHINE_ID_SIZE);
	LIST_INSERT_HEAD(&steps, step, link);
	sandbox_order(core, row, &(struct order){ kind, .is_move = true }, &step->waiter);
}

/* For one that is at rest and this node's. If it cannot leave, it is better off here than stopped.
 */
static void pass_on(struct core *core, const struct sandbox_row *row)
{
	struct error ignored;
	bool stays = life_admit_new(core, 1, row->spec.memory_mib, &ignored) == 0 ||
		     (!row->upload.is_current && core->cluster->cannot_upload);

	if (!stays && !row->upload.is_current)
		return;

	const struct member *next = stays ? NULL : reach_place_elsewhere(core, &row->spec);

	if (!next)
		begin_step(core, row, ORDER_RESUME);
	else if (archive_rows_hand_over(core->store, row, next->id, &ignored) > 0)
		core->ways->close_all(row->id);
}

static void advance(struct core *core, const char *id)
{
	const struct step *step = find_step(id);
	autorow struct sandbox_row row = { 0 };
	struct error ignored;

	const struct sandbox *sandbox = life_find(core, id);

	if ((step && (step->waiter.waiting || step->is_unfinished)) ||
	    (sandbox && sandbox->is_unstored) ||
	    sandbox_rows_get(core->store, id, &row, &ignored) <= 0)
		return;
	if (!core_owns(core, &row))
		archive_rows_hand_over(core->store, &row, core->node_id, &ignored);
	else if (!sandbox_state_is_at_rest(row.state))
		set_moving(core, &row, false);
	else if (!sandbox)
		pass_on(core, &row);
}

/* One that lasts for a single command is left to end by itself. */
static struct sandbox *next_to_drain(struct core *core)
{
	struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &core->sandboxes, link)
		if (life_has_monitor(sandbox) && !sandbox->row.ephemeral && !sandbox->batch &&
		    !sandbox->row.is_moving && sandbox_state_is_up(sandbox->row.state) &&
		    !life_is_being_changed(sandbox) && !find_step(sandbox->row.id) &&
		    reach_place_elsewhere(core, &sandbox->row.spec))
			break;
	return sandbox;
}

void moves_advance(struct core *core)
{
	struct cluster *cluster = core->cluster;
	autojson json_t *ids =
		cluster->is_in_step ? sandbox_rows_moving(core->store, &(struct error){ 0 }) : NULL;
	struct sandbox *sandbox;
	size_t count = 0;

	drop_rested_steps();
	for_each_text(id, ids) {
		advance(core, id);
		count += life_find(core, id) || folder_version(PATH_SANDBOXES, id) != NO_FOLDER;
	}
	while (ids && cluster->draining && !cluster->cannot_upload && count++ < MOVES_AT_ONCE &&
	       (sandbox = next_to_drain(core)) && set_moving(core, &sandbox->row, true) == 0)
		begin_step(core, &sandbox->row, ORDER_STOP);
	if (cluster->draining || json_array_size(ids) || !LIST_EMPTY(&steps))
		core_wake_within(core, CHORE_MOVES, LOOK_AGAIN_MS);
}
