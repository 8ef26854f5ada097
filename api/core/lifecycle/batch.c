/* Creating sandboxes. Those of one request are acknowledged together, or all deleted. */
#include <assert.h>

#include "api/core/copies.h"
#include "api/core/lifecycle/life.h"
#include "api/core/lifecycle/spares.h"
#include "api/model/paths.h"
#include "api/store/access_rows.h"
#include "api/store/sandbox_rows.h"

struct batch {
	struct waiter for_parent; /* to be saved, and then for what this node lacks */
	json_t *wanted;
	unsigned count, launched;
	struct sandbox *members[];
};

/* Gives the members back to themselves. Whoever asked waits on the first. */
static void disband(struct batch *batch, const struct error *failure)
{
	waiter_cancel(&batch->for_parent);
	for (unsigned i = 0; i < batch->count; i++)
		batch->members[i]->batch = NULL;
	for (unsigned i = 0; i < batch->count; i++) {
		struct sandbox *sandbox = batch->members[i];
		bool was_busy = sandbox->busy;

		sandbox->busy = true;
		sandbox->phase = PHASE_NONE;
		waiters_finish(&sandbox->waiters, failure);
		sandbox->busy = was_busy;
		life_advance(sandbox);
	}
	json_decref(batch->wanted);
	free(batch);
}

void batch_fail(struct batch *batch, const struct error *failure)
{
	for (unsigned i = 0; i < batch->count; i++) {
		struct sandbox *sandbox = batch->members[i];

		life_note(sandbox, EVENT_DELETE, "");
		if (sandbox->busy)
			machine_kill(&sandbox->machine);
	}
	disband(batch, failure);
}

/* Before its original is saved and again after, since access may come and go in between. */
static int inherit_access(struct store *store, const struct sandbox_row *row, struct error *err)
{
	const char *original = text_or_null(row->parent_id) ?: row->snapshot_id;

	return *original ? access_rows_copy(store, original, row->id, err) : 0;
}

static int store_as_running(struct batch *batch, struct error *err)
{

	for (unsigned i = 0; i < batch->count; i++) {
		struct sandbox *sandbox = batch->members[i];

		if (!sandbox->row.ephemeral)
			sandbox->core->ways->open_ssh(sandbox->core, &sandbox->row);
		life_begin_lifetime(sandbox);
		if (inherit_access(sandbox->core->store, &sandbox->row, err) < 0 ||
		    life_change(sandbox, EVENT_START, sandbox->outcome.note, err) < 0)
			return -1;
	}
	return 0;
}

static void count_launched(struct batch *batch)
{
	struct store *store = batch->members[0]->core->store;
	struct error err;

	if (++batch->launched < batch->count)
		return;
	if (store_end(store, store_begin(store, &err) ?: store_as_running(batch, &err), &err) < 0)
		batch_fail(batch, &err);
	else
		disband(batch, NULL);
}

static bool is_copy(const struct sandbox *sandbox)
{
	return *sandbox->row.parent_id || *sandbox->row.snapshot_id;
}

static bool needs_template(const struct sandbox *sandbox)
{
	return !is_copy(sandbox) && !sandbox->row.spec.cold && sandbox->start != START_FROM_POOL;
}

static int launch(struct sandbox *sandbox, struct error *err)
{
	struct machine *machine = &sandbox->machine;

	if (sandbox->start == START_FROM_POOL)
		return launch_from_pool(machine, &sandbox->row, err);
	if (needs_template(sandbox))
		return launch_from_template(machine, &sandbox->row, &sandbox->template, err);
	if (is_copy(sandbox))
		return launch_from_snapshot(machine, &sandbox->row, sandbox->source->name,
					    &sandbox->outcome, err);
	return launch_cold(machine, &sandbox->row, err);
}

/* A template, and what was started ahead from it, knows of no account's ceilings. */
static int do_create(struct job *job, struct error *err)
{
	struct sandbox *sandbox = sandbox_of(job);
	struct machine *machine = &sandbox->machine;
	bool has_share = machine->share[RATE_NETWORK_BYTES] || machine->share[RATE_DISK_BYTES] ||
			 machine->share[RATE_DISK_OPS];

	if (launch(sandbox, err) < 0)
		return -1;
	if (!has_share || is_copy(sandbox) || machine_limit_both(machine, err) == 0)
		return 0;
	launch_destroy(machine);
	return -1;
}

/* The monitor's refusals carry no errno value. A host that is short of something gives one. */
static bool blames_template(const struct sandbox *sandbox, const struct error *failure)
{
	return needs_template(sandbox) && !sandbox->tried_new_template &&
	       (failure->code == 0 || failure->code == ENOENT);
}

static void on_created(struct job *job, const struct error *failure)
{
	struct sandbox *sandbox = sandbox_of(job);
	struct batch *batch = sandbox->batch;

	/* What was made ahead may have died since. */
	if (batch && failure && sandbox->start != START_AFRESH &&
	    launch_met_dead_monitor(failure)) {
		sandbox->start = START_AFRESH;
		life_end_step(sandbox);
		return;
	}
	if (batch && failure && blames_template(sandbox, failure)) {
		log_line("template %s is unusable: %s", sandbox->template.hold->name,
			 failure->text);
		template_discard(sandbox->core->node, &sandbox->template);
		sandbox->tried_new_template = true;
		life_end_step(sandbox);
		return;
	}
	if (batch && failure) {
		log_line("sandbox %s: %s", sandbox->row.id, failure->text);
		batch_fail(batch, failure);
	} else if (batch) {
		if (is_copy(sandbox))
			core_wake(sandbox->core, CHORE_WITHDRAWALS);
		count_launched(batch);
		spares_replenish(sandbox->core, &sandbox->row);
	}
	hold_release(&sandbox->source);
	template_release(sandbox->core->node, &sandbox->template);
	life_end_step(sandbox);
}

static void on_template_progress(struct waiter *waiter, const char *message)
{
	waiters_progress(&container_of(waiter, struct sandbox, template_waiter)->waiters, message);
}

static void on_template_done(struct waiter *waiter, const struct error *failure)
{
	struct sandbox *sandbox = container_of(waiter, struct sandbox, template_waiter);

	if (failure)
		batch_fail(sandbox->batch, failure);
	else
		life_advance(sandbox);
}

void batch_advance(struct sandbox *sandbox)
{
	if (life_has_monitor(sandbox) || sandbox->template_waiter.waiting ||
	    sandbox->batch->for_parent.waiting)
		return;
	sandbox->template_waiter =
		(struct waiter){ .on_progress = on_template_progress, .on_done = on_template_done };
	if (!needs_template(sandbox) ||
	    template_acquire(sandbox->core->node, &sandbox->row, &sandbox->template,
			     &sandbox->template_waiter))
		life_start_job(sandbox, do_create, on_created);
}

static void on_source_ready(struct waiter *waiter, const struct error *failure)
{
	struct batch *batch = container_of(waiter, struct batch, for_parent);

	if (failure) {
		batch_fail(batch, failure);
		return;
	}
	if (batch->wanted && !copies_provide(batch->members[0]->core, batch->wanted, waiter))
		return;
	for (unsigned i = 0; i < batch->count; i++)
		life_advance(batch->members[i]);
}

static void on_source_progress(struct waiter *waiter, const char *message)
{
	waiters_progress(&container_of(waiter, struct batch, for_parent)->members[0]->waiters,
			 message);
}

static json_t *list_wanted(const struct sandbox *sandbox, const struct fork_source *parent)
{
	const struct sandbox_spec *spec = &sandbox->row.spec;
	json_t *wanted = json_array(), *source = NULL;

	if (!parent || *parent->upload)
		copies_want_image(wanted, spec, is_copy(sandbox) ? COPY_IF_AT_HAND : COPY_TO_READ);
	if (parent && *parent->upload) {
		source = copies_want(wanted, PATH_SANDBOXES, parent->upload, COPY_LAST_UPLOAD);
		json_object_set_new(source, "as", json_string(sandbox->source->name));
	} else if (!parent && is_copy(sandbox)) {
		source = copies_want(wanted, PATH_SNAPSHOTS, sandbox->source->name, COPY_TO_READ);
	}
	json_object_set_new(source, "image", json_string(spec->image_id));
	copies_want_volumes(wanted, spec);
	return wanted;
}

static int insert_rows(struct core *core, const struct sandbox_row *rows, unsigned count,
		       struct error *err)
{
	for (const struct sandbox_row *row = rows; row < rows + count; row++)
		if (inherit_access(core->store, row, err) < 0 ||
		    life_announce(core, row->account, "sandbox.created", life_event_data(row),
				  err) < 0)
			return -1;
	return sandbox_rows_insert(core->store, rows, count, err) < 0
		       ? fault_name_taken(err, "a sandbox", rows->name)
		       : 0;
}

static struct hold *hold_source(const struct sandbox *sandbox, const struct order *fork)
{
	const struct sandbox_row *row = &sandbox->row;

	if (!is_copy(sandbox))
		return hold_take(sandbox->core->node, PATH_IMAGES, row->spec.image_id);
	return hold_take(sandbox->core->node, PATH_SNAPSHOTS,
			 *row->parent_id ? fork->snapshot_id : row->snapshot_id);
}

int sandboxes_create(struct core *core, struct sandbox_row *rows, unsigned count,
		     const struct fork_source *parent, struct waiter *waiter, struct error *err)
{
	struct order fork = { .kind = ORDER_FORK };

	assert(count > 0);

	if (life_admit_new(core, count, rows->spec.memory_mib, err) < 0 ||
	    storage_require_room(err) < 0)
		return -1;

	autofree struct preparation *prepared = xcalloc(count, sizeof(*prepared));

	for (struct sandbox_row *row = rows; row < rows + count; row++) {

		sandbox_row_draw_identity(row);
		row->state = SANDBOX_CREATING;
		row->walls = core->host->walls;
		row->created_ns = clock_wall_ns();
		memcpy(row->node, core->node_id, MACHINE_ID_SIZE);
		if (parent)
			memcpy(row->parent_id, parent->row->id, MACHINE_ID_SIZE);
		/* Beside a boot, starting a monitor takes no time. */
		if (!row->spec.cold || parent)
			prepared[row - rows] = spares_take(core, row);
	}
	if (store_end(core->store,
		      store_begin(core->store, err) ?: insert_rows(core, rows, count, err),
		      err) < 0) {
		for (unsigned i = 0; i < count; i++)
			spares_discard(core, rows[i].id, &prepared[i]);
		return -1;
	}

	struct batch *batch = xcalloc(1, sizeof(*batch) + count * sizeof(struct sandbox *));

	*batch = (struct batch){ { on_source_progress, .on_done = on_source_ready },
				 .count = count };
	if (parent) {
		random_hex(fork.snapshot_id, MACHINE_ID_DIGITS);
		fork.environment_version = parent->row->spec.environment.version;
	}
	for (unsigned i = 0; i < count; i++) {
		struct sandbox *sandbox = batch->members[i] = life_add(core, &rows[i]);

		sandbox->machine.prepared = prepared[i];
		sandbox->start = prepared[i].is_started ? START_FROM_POOL
				 : prepared[i].is_made	? START_IN_SPARE_MONITOR
							: START_AFRESH;
		sandbox->batch = batch;
		sandbox->phase = PHASE_STARTING;
		sandbox->source = hold_source(sandbox, &fork);
		if (i == 0)
			waiters_add(&sandbox->waiters, waiter);
	}
	if (core->cluster)
		batch->wanted = list_wanted(batch->members[0], parent);
	if (parent && *parent->upload)
		batch->members[0]->source->doomed = true;
	if (parent && !*parent->upload)
		sandbox_order(core, parent->row, &fork, &batch->for_parent);
	else
		on_source_ready(&batch->for_parent, NULL);
	return 0;
}
