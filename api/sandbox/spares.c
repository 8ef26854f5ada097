#include "api/sandbox/spares.h"

#include <poll.h>

#include "api/model/addresses.h"
#include "api/sandbox/life.h"
#include "api/secrets/grant.h"
#include "api/store/pool.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/random.h"
#include "lib/base/text.h"

#define SPARE_MONITORS 2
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
	struct daemon *daemon;
	char *key; /* of its kind; empty for a bare monitor */
	struct sandbox_row row;
	struct machine machine;
	struct template_ref template;
	struct job job;
};

/* An init would already have seen the wrong name and variables. */
static bool can_be_pooled(const struct daemon *daemon, const struct sandbox_row *row)
{
	const struct sandbox_spec *spec = &row->spec;

	return daemon->setup->pool_size && !*row->parent_id && !*row->snapshot_id && !spec->cold &&
	       !spec->init && !spec->trace && !spec->pinned_count;
}

static struct sandbox_row model_of(const struct sandbox_row *row)
{
	struct sandbox_row model = { .account = row->account, .spec = spec_copy(&row->spec) };

	json_decref(model.spec.env);
	json_decref(model.spec.labels);
	grant_assign(&model.spec, NULL);
	model.spec.has_held_secrets = false;
	*model.spec.tool_key = '\0';
	model.spec.env = json_object();
	model.spec.labels = json_object();
	model.spec.ttl_ms = model.spec.auto_snapshot_ms = model.spec.auto_snapshots_kept = 0;
	return model;
}

static char *key_of(const struct sandbox_row *row)
{
	autorow struct sandbox_row model = model_of(row);
	autofree char *spec = spec_serialize(&model.spec);

	return xasprintf("%lld %s", (long long)row->account, spec);
}

static struct spare_kind *find_kind(struct spares *spares, const char *key)
{
	struct spare_kind *kind;

	LIST_FOREACH(kind, &spares->kinds, link)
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

void spares_discard(struct daemon *daemon, const char *id, struct preparation *preparation)
{
	struct sandbox_row orphan = { .state = SANDBOX_DELETING, .ephemeral = true };

	if (!preparation->is_made)
		return;
	close_fd(&preparation->pidfd);
	optional_set(&preparation->dialer, -1);
	memcpy(orphan.id, id, MACHINE_ID_SIZE);
	life_advance(life_add(daemon, &orphan));
}

static void discard(struct spare *spare)
{
	LIST_REMOVE(spare, link);
	spares_discard(spare->daemon, spare->row.id, &spare->machine.prepared);
	free_spare(spare);
}

static bool has_died(const struct spare *spare)
{
	return wait_for_fd(spare->machine.prepared.pidfd, POLLIN, 0) == 0;
}

/* The pool keeps to the first half of the addresses and monitors, so that users never lack one. */
static int room_in_pool(const struct daemon *daemon)
{
	const struct sandbox *sandbox;
	int room = (int)MIN(address_slot_count(&daemon->host.net.facts), MONITORS_MAX) / 2;

	TAILQ_FOREACH(sandbox, &daemon->sandboxes, link)
		room -= sandbox->row.state != SANDBOX_DELETING;
	return room - (int)spares_count(daemon, true);
}

static void discard_unwanted(struct daemon *daemon)
{
	int room = room_in_pool(daemon);

	for (struct spare *next, *spare = LIST_FIRST(&daemon->spares.ready); spare; spare = next) {
		next = LIST_NEXT(spare, link);
		if (daemon->stopping || has_died(spare) ||
		    (*spare->key && (!find_kind(&daemon->spares, spare->key) || room++ < 0)))
			discard(spare);
	}
}

static unsigned count_with_key(const struct spares *spares, const char *key)
{
	const struct spare *spare;
	unsigned count = 0;

	LIST_FOREACH(spare, &spares->ready, link)
		count += text_equal(spare->key, key);
	return count;
}

unsigned spares_count(const struct daemon *daemon, bool are_started)
{
	const struct spare *spare;
	unsigned count = 0;

	LIST_FOREACH(spare, &daemon->spares.ready, link)
		count += spare->machine.prepared.is_started == are_started;
	return count;
}

static void tend_in(struct daemon *daemon, uint64_t ms)
{
	timer_set(daemon->spares.timer, ms);
}

static void tend_soon(struct daemon *daemon)
{
	tend_in(daemon, daemon->setup->emulated ? EMULATED_QUIET_MS : QUIET_MS);
}

static int make(struct job *job, struct error *err)
{
	struct spare *spare = container_of(job, struct spare, job);

	if (!*spare->key)
		return launch_bare_monitor(&spare->machine, err);
	if (launch_from_template(&spare->machine, &spare->row, spare->template.hold->name, err) < 0)
		return -1;
	machine_set_aside(&spare->machine, true);
	return 0;
}

/* After a failure, the next request is what brings another try. */
static void on_made(struct job *job, const struct error *failure)
{
	struct spare *spare = container_of(job, struct spare, job);
	struct daemon *daemon = spare->daemon;

	daemon->spares.is_making = false;
	template_release(daemon, &spare->template);
	if (failure) {
		struct spare_kind *kind = find_kind(&daemon->spares, spare->key);

		log_line("cannot start a %s ahead: %s", kind ? "sandbox" : "monitor",
			 failure->text);
		tend_in(daemon, kind ? 0 : KIND_KEPT_MS);
		if (kind)
			forget_kind(kind);
		free_spare(spare);
		return;
	}
	LIST_INSERT_HEAD(&daemon->spares.ready, spare, link);
	discard_unwanted(daemon);
	tend_in(daemon, 0);
}

/* kind is NULL for a bare monitor. False if the host has no room for it, or no template. */
static bool start_making(struct daemon *daemon, const struct spare_kind *kind)
{
	struct template_ref template = { 0 };
	struct error ignored;

	if (kind && (room_in_pool(daemon) <= 0 || pool_require_room(&ignored) < 0 ||
		     life_admit(daemon, 1, kind->model.spec.memory_mib, &ignored) < 0 ||
		     !template_acquire_if_ready(daemon, &kind->model, &template)))
		return false;

	struct spare *spare = xcalloc(1, sizeof(*spare));
	struct sandbox_row *row = &spare->row;

	*spare = (struct spare){ .daemon = daemon,
				 .key = xstrdup(kind ? kind->key : ""),
				 .template = template,
				 .job = { .work = make, .done = on_made } };
	if (kind)
		*row = model_of(&kind->model);
	else
		spec_init(&row->spec);
	random_hex(row->id, MACHINE_ID_DIGITS);
	sandbox_row_draw_identity(row);
	spare->machine = (struct machine){ &daemon->host, row->id, &row->spec, .pidfd = -1 };
	daemon->spares.is_making = true;
	job_start(&daemon->jobs, &spare->job);
	return true;
}

static bool is_launching_any(struct daemon *daemon)
{
	struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &daemon->sandboxes, link)
		if (sandbox->row.state == SANDBOX_CREATING && sandbox->busy)
			return true;
	return false;
}

/* Gives the time at which the next one expires. */
static uint64_t forget_old_kinds(struct spares *spares)
{
	uint64_t soonest = UINT64_MAX;
	unsigned rank = 0;

	for (struct spare_kind *next, *kind = LIST_FIRST(&spares->kinds); kind; kind = next) {
		next = LIST_NEXT(kind, link);
		if (rank++ >= KINDS_MAX || !clock_ms_until(kind->expires_ns))
			forget_kind(kind);
		else
			soonest = MIN(soonest, kind->expires_ns);
	}
	return soonest;
}

/* One is made at a time, so that the pool never takes more than one CPU. */
static void tend(evutil_socket_t fd, short what, void *context)
{
	struct daemon *daemon = context;
	struct spares *spares = &daemon->spares;
	uint64_t next_expiry = forget_old_kinds(spares);
	struct spare_kind *kind;

	discard_unwanted(daemon);
	if (daemon->stopping || spares->is_making)
		return;
	if (is_launching_any(daemon)) {
		tend_soon(daemon);
		return;
	}
	LIST_FOREACH(kind, &spares->kinds, link)
		if (count_with_key(spares, kind->key) < daemon->setup->pool_size &&
		    start_making(daemon, kind))
			return;
	if (count_with_key(spares, "") < SPARE_MONITORS)
		start_making(daemon, NULL);
	else if (next_expiry != UINT64_MAX)
		tend_in(daemon, clock_ms_until(next_expiry) + 1);
}

void spares_start(struct daemon *daemon)
{
	daemon->spares.timer = evtimer_new(daemon->base, tend, daemon);
	tend_in(daemon, 0);
}

static struct spare *find_living(struct spares *spares, const char *key)
{
	for (struct spare *next, *spare = LIST_FIRST(&spares->ready); spare; spare = next) {
		next = LIST_NEXT(spare, link);
		if (!text_equal(spare->key, key))
			continue;
		if (!has_died(spare))
			return spare;
		discard(spare);
	}
	return NULL;
}

struct preparation spares_take(struct daemon *daemon, struct sandbox_row *row)
{
	autofree char *key = can_be_pooled(daemon, row) ? key_of(row) : NULL;
	struct spare *spare = key ? find_living(&daemon->spares, key) : NULL;

	/* A bare one has its console log already. */
	if (!spare && !row->spec.monitoring_off)
		spare = find_living(&daemon->spares, "");
	if (!spare)
		return (struct preparation){ 0 };

	struct preparation preparation = spare->machine.prepared;

	memcpy(row->id, spare->row.id, sizeof(row->id));
	memcpy(row->machine_id, spare->row.machine_id, sizeof(row->machine_id));
	memcpy(row->ssh_seed, spare->row.ssh_seed, sizeof(row->ssh_seed));
	LIST_REMOVE(spare, link);
	free_spare(spare);
	tend_soon(daemon);
	return preparation;
}

void spares_replenish(struct daemon *daemon, const struct sandbox_row *row)
{
	tend_soon(daemon);
	if (!can_be_pooled(daemon, row))
		return;

	struct spare_kind *kind = xcalloc(1, sizeof(*kind));

	*kind = (struct spare_kind){ .model = model_of(row),
				     .key = key_of(row),
				     .expires_ns = clock_deadline(KIND_KEPT_MS) };

	struct spare_kind *earlier = find_kind(&daemon->spares, kind->key);

	if (earlier)
		forget_kind(earlier);
	LIST_INSERT_HEAD(&daemon->spares.kinds, kind, link);
}

void spares_forget_image(struct daemon *daemon, const char *image_id)
{
	for (struct spare_kind *next, *kind = LIST_FIRST(&daemon->spares.kinds); kind;
	     kind = next) {
		next = LIST_NEXT(kind, link);
		if (text_equal(kind->model.spec.image_id, image_id))
			forget_kind(kind);
	}
	discard_unwanted(daemon);
}

void spares_forget_account(struct daemon *daemon, int64_t account)
{
	for (struct spare_kind *next, *kind = LIST_FIRST(&daemon->spares.kinds); kind;
	     kind = next) {
		next = LIST_NEXT(kind, link);
		if (kind->model.account == account)
			forget_kind(kind);
	}
	discard_unwanted(daemon);
}

void spares_discard_all(struct daemon *daemon)
{
	discard_unwanted(daemon);
}
