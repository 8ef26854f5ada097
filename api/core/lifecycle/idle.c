#include "api/core/lifecycle/idle.h"

#include "api/core/lifecycle/life.h"
#include "api/store/sandbox_rows.h"

#define ROUNDS 10 /* in its idle time */
#define ROUND_MS_MIN 500
#define ROUND_MS_MAX 30000
/* Of one CPU. Timers and health checks stay below it. */
#define QUIET_CPU_PERCENT 2

static void ask_later(struct sandbox *sandbox)
{
	struct idleness *idle = &sandbox->idle;

	agent_link_close(idle->link);
	idle->link = NULL;
	timer_set(idle->timer,
		  MIN(MAX(sandbox->row.spec.idle_ms / ROUNDS, ROUND_MS_MIN), ROUND_MS_MAX));
}

bool idle_has_lasted(const struct sandbox *sandbox)
{
	const struct idleness *idle = &sandbox->idle;

	return sandbox->row.state == SANDBOX_RUNNING && idle->is_quiet &&
	       idle->asked_ns - idle->quiet_since_ns >= sandbox->row.spec.idle_ms * NS_PER_MS &&
	       !life_has_zero_retention(sandbox);
}

static void on_broken(void *context, const struct error *why)
{
	struct sandbox *sandbox = context;

	sandbox->idle.is_quiet = false;
	ask_later(sandbox);
}

static void on_answer(void *context, const struct wire_frame *frame)
{
	struct sandbox *sandbox = context;
	struct idleness *idle = &sandbox->idle;
	uint64_t now = clock_now_ns(), cpu_ms = wire_get_number(frame, WIRE_TAG_CPU_MS);

	if (!idle->is_quiet ||
	    cpu_ms - idle->cpu_ms > (now - idle->asked_ns) / NS_PER_MS * QUIET_CPU_PERCENT / 100)
		idle->quiet_since_ns = now;
	idle->is_quiet = frame->type == WIRE_ITEM && !wire_get_number(frame, WIRE_TAG_BUSY);
	idle->asked_ns = now;
	idle->cpu_ms = cpu_ms;
	ask_later(sandbox);
	if (idle_has_lasted(sandbox) && !life_is_being_changed(sandbox))
		sandbox_insist(sandbox->core, &sandbox->row,
			       &(struct order){ ORDER_STOP, .is_for_idleness = true });
}

static void ask(evutil_socket_t fd, short what, void *context)
{
	static const struct agent_link_ops ops = { on_answer, .on_broken = on_broken };
	struct sandbox *sandbox = context;
	autobuffer struct buffer frames = { 0 };
	struct error err;

	if (!sandbox_is_ready(sandbox->core, sandbox->row.id) ||
	    !(sandbox->idle.link = agent_link_open(sandbox->row.id, -1, &ops, sandbox, &err))) {
		on_broken(sandbox, NULL);
		return;
	}
	wire_end(&frames, wire_begin(&frames, WIRE_ACTIVITY));
	agent_link_send(sandbox->idle.link, &frames);
}

void idle_watch(struct sandbox *sandbox)
{
	if (sandbox->idle.timer || !sandbox->row.spec.idle_ms || sandbox->row.ephemeral)
		return;
	sandbox->idle.timer = timer_new(ask, sandbox);
	ask_later(sandbox);
}

void idle_forget(struct sandbox *sandbox)
{
	agent_link_close(sandbox->idle.link);
	if (sandbox->idle.timer)
		event_free(sandbox->idle.timer);
}

void sandbox_note_use(struct core *core, const char *id)
{
	struct sandbox *sandbox = life_find(core, id);

	if (sandbox)
		sandbox->idle.is_quiet = false;
}

bool sandbox_is_asleep(const struct sandbox_row *row)
{
	return row->state == SANDBOX_STOPPED && text_after(row->state_reason, STOPPED_AS_IDLE) &&
	       (!row->expires_ns || row->expires_ns > clock_wall_ns());
}

bool sandbox_wake(struct core *core, const char *id, struct waiter *waiter)
{
	struct sandbox *sandbox = life_find(core, id);
	const struct queued_order *first = sandbox ? TAILQ_FIRST(&sandbox->orders) : NULL;
	bool is_falling_asleep =
		first && first->order.is_for_idleness && sandbox->phase == PHASE_STOPPING;
	autorow struct sandbox_row row = { 0 };
	struct error ignored;

	sandbox_note_use(core, id);
	if (sandbox_is_ready(core, id) || core->stopping ||
	    sandbox_rows_get(core->store, id, &row, &ignored) <= 0 || !core_owns(core, &row) ||
	    !(is_falling_asleep || sandbox_is_asleep(&row)))
		return false;
	sandbox_order(core, &row, &(struct order){ ORDER_RESUME, .is_for_idleness = true }, waiter);
	return true;
}
