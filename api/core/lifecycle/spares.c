#include "api/core/lifecycle/spares.h"

#include <poll.h>

#include "api/core/lifecycle/life.h"
#include "api/model/addresses.h"
#include "lib/base/fdio.h"

#define SPARE_MONITORS 2
/* After this many requests in a row have found none, as many more are kept for a while. */
#define BURST_MIN 8
#define SPARE_MONITORS_MAX 32
#define KINDS_MAX 4
#define KIND_KEPT_MS 600000
/* So that a sandbox's first command does not compete with the making of the next. */
#define QUIET_MS 25
#define EMULATED_QUIET_MS 250

/* Requests that differ only in what a running sandbox can still be given. */
struct spare_kind {
	LIST_ENTRY(spare_kind) link; /* the one that was asked for last comes first */
	struct sandbox_row model;
	char *key;
	uint64_t expires_ns;
};

struct spare {
	LIST_ENTRY(spare) link;
	struct core *core;
	char *key; /* of its kind; empty for a bare monitor */
	struct sandbox_row row;
	struct machine machine;
	struct template_ref template;
	struct job job;
};

static struct {
	LIST_HEAD(, spare) ready, unfinished;
	LIST_HEAD(, spare_kind) kinds;
	struct event *timer;
	unsigned missed, extra_monitors;
	uint64_t extra_expire_ns;
} spares;

/* An init or a server would already have seen the wrong name and variables. */
static bool can_be_pooled(const struct core *core, const struct sandbox_row *row)
{
	const struct sandbox_spec *spec = &row->spec;

	return core->settings->pool && !*row->parent_id && !*row->snapshot_id && !spec->cold &&
	       !spec->init && !spec->runs_main && !spec_has_server(spec) &&
	       !json_array_size(spec->volumes) && !spec->trace &&
	       !json_array_size(spec->pinned_cpus);
}

static struct sandbox_row model_of(const struct sandbox_row *row)
{
	return (struct sandbox_row){ .account = row->account, .spec = spec_of_spare(&row->spec) };
}

static char *key_of(const struct sandbox_row *row)
{
	autorow struct sandbox_row model = model_of(row);
	autofree char *spec = spec_serialize(&model.spec);

	return xasprintf("%lld %s", (long long)row->account, spec);
}

static struct spare_kind *find_kind(const char *key)
{
	struct spare_kind *kind;

	LIST_FOREACH(kind, &spares.kinds, link)
		if (text_equal(kind->key, key))
			return kind;
	return NULL;
}

static void forget_kind(struct spare_kind *kind)
{
	LIST_REMOVE(kind, link);
	sandbox_row_free(&kind->model);
	free(kind->key);
	free(kind);
}

static void free_spare(struct spare *spare)
{
	sandbox_row_free(&spare->row);
	free(spare->key);
	free(spare);
}

void spares_discard(struct core *core, const char *id, struct preparation *preparation)
{
	struct sandbox_row orphan = { .state = SANDBOX_DELETING, .ephemeral = true };

	if (!preparation->is_made)
		return;
	close_fd(&preparation->pidfd);
	optional_set(&preparation->dialer, -1);
	memcpy(orphan.id, id, MACHINE_ID_SIZE);
	life_advance(life_add(core, &orphan));
}

static void discard(struct spare *spare)
{
	LIST_REMOVE(spare, link);
	spares_discard(spare->core, spare->row.id, &spare->machine.prepared);
	free_spare(spare);
}

static bool has_died(const struct spare *spare)
{
	return wait_for_fd(spare->machine.prepared.pidfd, POLLIN, 0) == 0;
}

/* The pool keeps to the first half of the addresses and monitors, so that users never lack one. */
static int room_in_pool(const struct core *core)
{
	const struct sandbox *sandbox;
	int room = (int)MIN(address_slot_count(node_facts(core->node)), MONITORS_MAX) / 2;

	TAILQ_FOREACH(sandbox, &core->sandboxes, link)
		room -= sandbox->row.state != SANDBOX_DELETING;
	return room - (int)spares_count(true);
}

static unsigned monitors_wanted(const struct core *core)
{
	return SPARE_MONITORS + MIN((int)spares.extra_monitors, MAX(room_in_pool(core), 0));
}

void spares_discard_unwanted(struct core *core)
{
	int room = room_in_pool(core), monitors = monitors_wanted(core);

	for (struct spare *next, *spare = LIST_FIRST(&spares.ready); spare; spare = next) {
		next = LIST_NEXT(spare, link);
		if (core->stopping || has_died(spare) ||
		    (*spare->key ? !find_kind(spare->key) || room++ < 0 : --monitors < 0))
			discard(spare);
	}
}

static unsigned count_with_key(const char *key)
{
	const struct spare *spare;
	unsigned count = 0;

	LIST_FOREACH(spare, &spares.ready, link)
		count += text_equal(spare->key, key);
	LIST_FOREACH(spare, &spares.unfinished, link)
		count += text_equal(spare->key, key);
	return count;
}

unsigned spares_count(bool are_started)
{
	const struct spare *spare;
	unsigned count = 0;

	LIST_FOREACH(spare, &spares.ready, link)
		count += spare->machine.prepared.is_started == are_started;
	return count;
}

static void tend_in(uint64_t ms)
{
	timer_set(spares.timer, ms);
}

static unsigned count_launching(const struct core *core)
{
	const struct sandbox *sandbox;
	unsigned count = 0;

	TAILQ_FOREACH(sandbox, &core->sandboxes, link)
		count += sandbox->row.state == SANDBOX_CREATING && sandbox->busy;
	return count;
}

/* Making spares and launching sandboxes keep to half of the CPUs between them. */
static int count_free_cpus(const struct core *core)
{
	int count = (int)MAX(core->host->cpus / 2, 1) - (int)count_launching(core);
	const struct spare *spare;

	LIST_FOREACH(spare, &spares.unfinished, link)
		count--;
	return count;
}

static void tend_soon(struct core *core)
{
	if (count_free_cpus(core) > 1)
		tend_in(0);
	else
		tend_in(core->host->emulated ? EMULATED_QUIET_MS : QUIET_MS);
}

static int make(struct job *job, struct error *err)
{
	struct spare *spare = container_of(job, struct spare, job);

	return launch_ahead(&spare->machine, &spare->row, *spare->key ? &spare->template : NULL,
			    err);
}

/* After a failure, the next request is what brings another try. */
static void on_made(struct job *job, const struct error *failure)
{
	struct spare *spare = container_of(job, struct spare, job);
	struct core *core = spare->core;

	LIST_REMOVE(spare, link);
	template_release(core->node, &spare->template);
	if (failure) {
		struct spare_kind *kind = find_kind(spare->key);

		log_line("cannot start a %s ahead: %s", kind ? "sandbox" : "monitor",
			 failure->text);
		tend_in(kind ? 0 : KIND_KEPT_MS);
		if (kind)
			forget_kind(kind);
		free_spare(spare);
		return;
	}
	LIST_INSERT_HEAD(&spares.ready, spare, link);
	spares_discard_unwanted(core);
	tend_in(0);
}

/* kind is NULL for a bare monitor. False if the host has no room for it, or no template. */
static bool start_making(struct core *core, const struct spare_kind *kind)
{
	struct template_ref template = { 0 };
	struct error ignored;

	if (kind && (room_in_pool(core) <= 0 || storage_require_room(&ignored) < 0 ||
		     life_admit(core, 1, kind->model.spec.memory_mib, &ignored) < 0 ||
		     !template_acquire_if_ready(core->node, &kind->model, &template)))
		return false;

	struct spare *spare = xcalloc(1, sizeof(*spare));
	struct sandbox_row *row = &spare->row;

	*spare = (struct spare){ .core = core,
				 .key = xstrdup(kind ? kind->key : ""),
				 .template = template,
				 .job = { .work = make, .done = on_made } };
	if (kind)
		*row = model_of(&kind->model);
	else
		spec_init(&row->spec);

	sandbox_row_draw_identity(row);
	spare->machine = (struct machine){ core->node, row->id, &row->spec, .pidfd = -1 };
	LIST_INSERT_HEAD(&spares.unfinished, spare, link);
	job_start(&spare->job);
	return true;
}

/* Gives the time at which the next one expires. */
static uint64_t forget_old_kinds(void)
{
	uint64_t soonest = UINT64_MAX;
	unsigned rank = 0;

	for (struct spare_kind *next, *kind = LIST_FIRST(&spares.kinds); kind; kind = next) {
		next = LIST_NEXT(kind, link);
		if (rank++ >= KINDS_MAX || !clock_ms_until(kind->expires_ns))
			forget_kind(kind);
		else
			soonest = MIN(soonest, kind->expires_ns);
	}
	return soonest;
}

/* Gives the time at which the extra monitors expire. */
static uint64_t follow_bursts(const struct core *core)
{
	if (!clock_ms_until(spares.extra_expire_ns))
		spares.extra_monitors = 0;
	if (spares.missed >= BURST_MIN) {
		spares.extra_monitors = MIN(spares.extra_monitors + spares.missed,
					    SPARE_MONITORS_MAX - SPARE_MONITORS);
		spares.extra_expire_ns = clock_deadline(KIND_KEPT_MS);
	}
	if (spares.missed >= BURST_MIN || !count_launching(core))
		spares.missed = 0;
	return spares.extra_monitors ? spares.extra_expire_ns : UINT64_MAX;
}

/* False if none is lacking. */
static bool start_making_next(struct core *core)
{
	struct spare_kind *kind;

	LIST_FOREACH(kind, &spares.kinds, link)
		if (count_with_key(kind->key) < core->settings->pool && start_making(core, kind))
			return true;
	return count_with_key("") < monitors_wanted(core) && start_making(core, NULL);
}

static void tend(evutil_socket_t fd, short what, void *context)
{
	struct core *core = context;
	uint64_t kinds_expire = forget_old_kinds(), monitors_expire = follow_bursts(core);
	uint64_t next_expiry = MIN(kinds_expire, monitors_expire);
	int free_cpus = count_free_cpus(core);

	spares_discard_unwanted(core);
	if (core->stopping)
		return;
	while (free_cpus > 0 && start_making_next(core))
		free_cpus--;
	if (!LIST_EMPTY(&spares.unfinished))
		return; /* its end brings the next turn */
	if (free_cpus <= 0)
		tend_soon(core);
	else if (next_expiry != UINT64_MAX)
		tend_in(clock_ms_until(next_expiry) + 1);
}

void spares_start(struct core *core)
{
	spares.timer = timer_new(tend, core);
	tend_in(0);
}

static struct spare *find_living(const char *key)
{
	for (struct spare *next, *spare = LIST_FIRST(&spares.ready); spare; spare = next) {
		next = LIST_NEXT(spare, link);
		if (!text_equal(spare->key, key))
			continue;
		if (!has_died(spare))
			return spare;
		discard(spare);
	}
	return NULL;
}

struct preparation spares_take(struct core *core, struct sandbox_row *row)
{
	autofree char *key = can_be_pooled(core, row) ? key_of(row) : NULL;
	struct spare *spare = key ? find_living(key) : NULL;

	/* A bare one has its console log already. */
	if (!spare && !row->spec.monitoring_off) {
		spare = find_living("");
		spares.missed += !spare;
		if (spares_count(false) < spares.extra_monitors / 2)
			spares.extra_expire_ns = clock_deadline(KIND_KEPT_MS);
	}
	if (!spare)
		return (struct preparation){ 0 };

	struct preparation preparation = spare->machine.prepared;

	memcpy(row->id, spare->row.id, sizeof(row->id));
	memcpy(row->machine_id, spare->row.machine_id, sizeof(row->machine_id));
	memcpy(row->ssh_seed, spare->row.ssh_seed, sizeof(row->ssh_seed));
	LIST_REMOVE(spare, link);
	free_spare(spare);
	tend_soon(core);
	return preparation;
}

void spares_replenish(struct core *core, const struct sandbox_row *row)
{
	tend_soon(core);
	if (!can_be_pooled(core, row))
		return;

	struct spare_kind *kind = xcalloc(1, sizeof(*kind));

	*kind = (struct spare_kind){ .model = model_of(row),
				     .key = key_of(row),
				     .expires_ns = clock_deadline(KIND_KEPT_MS) };

	struct spare_kind *earlier = find_kind(kind->key);

	if (earlier)
		forget_kind(earlier);
	LIST_INSERT_HEAD(&spares.kinds, kind, link);
}

void spares_forget_image(struct core *core, const char *image_id)
{
	for (struct spare_kind *next, *kind = LIST_FIRST(&spares.kinds); kind; kind = next) {
		next = LIST_NEXT(kind, link);
		if (text_equal(kind->model.spec.image_id, image_id))
			forget_kind(kind);
	}
	spares_discard_unwanted(core);
}

void spares_forget_account(struct core *core, int64_t account)
{
	for (struct spare_kind *next, *kind = LIST_FIRST(&spares.kinds); kind; kind = next) {
		next = LIST_NEXT(kind, link);
		if (kind->model.account == account)
			forget_kind(kind);
	}
	spares_discard_unwanted(core);
}
