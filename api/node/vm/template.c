#include "api/node/vm/template.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "api/base/loop.h"
#include "api/node/disks/storage.h"
#include "api/node/parts.h"
#include "api/node/vm/learnt.h"
#include "api/node/vm/lesson.h"
#include "api/node/vm/template_build.h"

#define PROGRESS_MS 5000

#define CACHE_MAX (512 * MIB)
#define UNSTUDIED_MAX MIB
/* The rest between two editions doubles from a second to about an hour. */
#define REST_DOUBLINGS_MAX 12

struct template
{
	LIST_ENTRY(template) link;
	struct node *node;
	/* KIT-ACCOUNT-IMAGE, the options that select it, -ipv6 if it has a firewall, and .EDITION
	 */
	char name[NAME_MAX + 1];
	unsigned generation;
	bool ready, obsolete;
	uint64_t bytes, used_ns;
	struct sandbox_spec spec; /* once it has been made or has had a lesson */

	/* What its sandboxes have read, for its next edition. */
	struct buffer reads;
	uint64_t rests_until_ns;
	unsigned tries;

	/* While it is being made, by a machine that is no sandbox. */
	bool building;
	struct job job;
	char builder_id[MACHINE_ID_SIZE];
	struct machine builder;
	struct hold *image;
	struct waiters waiters;
	struct event *progress_timer;
	uint64_t started_ns;
	struct hold *predecessor; /* which serves until this one is ready */
	struct buffer lessons;
};

static size_t key_length(const char *name)
{
	return strcspn(name, ".");
}

static bool are_editions_of_one(const char *name, const char *other)
{
	return key_length(name) == key_length(other) && strncmp(name, other, key_length(name)) == 0;
}

static unsigned long edition_of(const char *name)
{
	return name[key_length(name)] ? strtoul(name + key_length(name) + 1, NULL, 10) : 0;
}

static struct stat stat_file(const struct template *template, const char *name)
{
	autofree char *path = xasprintf(PATH_TEMPLATES "/%s/%s", template->name, name);
	struct stat st = { 0 };

	stat(path, &st);
	return st;
}

/* A disk that is a reflink shares nearly all of its blocks with the image. */
static void examine(struct template *template)
{
	struct stat state = stat_file(template, FILE_STATE);
	uint64_t blocks = state.st_blocks + stat_file(template, FILE_MEMORY ".0").st_blocks;

	if (!template->node->host->reflinks)
		blocks += stat_file(template, FILE_DISK).st_blocks;
	template->bytes = blocks * 512;
	template->ready = state.st_nlink;
	template->used_ns = NS_PER_S *state.st_mtim.tv_sec + state.st_mtim.tv_nsec;
}

/* Among the snapshots it has no row, so a restart would remove it as well. */
static void evict(struct template *template)
{
	char id[MACHINE_ID_SIZE];

	random_hex(id, MACHINE_ID_DIGITS);

	autofree char *from = xasprintf(PATH_TEMPLATES "/%s", template->name);
	autofree char *to = xasprintf(PATH_SNAPSHOTS "/%s", id);

	if (rename(from, to) == 0) {
		log_line("template %s evicted", template->name);
		hold_remove_when_free(template->node, PATH_SNAPSHOTS, id);
	}
	LIST_REMOVE(template, link);
	spec_free(&template->spec);
	buffer_free(&template->reads);
	free(template);
}

static struct template *next_to_evict(struct node *node)
{
	struct template *template, *oldest = NULL;
	uint64_t total = 0;

	LIST_FOREACH(template, &node->templates, link) {
		total += template->obsolete ? 0 : template->bytes;
		if (template->building || hold_exists(node, PATH_TEMPLATES, template->name))
			continue;
		if (template->obsolete || !template->ready)
			return template;
		if (!oldest || template->used_ns < oldest->used_ns)
			oldest = template;
	}
	return total > node->settings->template_limit * MIB ? oldest : NULL;
}

static void trim(struct node *node)
{
	for (struct template *template; (template = next_to_evict(node));)
		evict(template);
}

static int build(struct job *job, struct error *err)
{
	struct template *template = container_of(job, struct template, job);

	return template_build(&template->builder, template->name, &(struct buffer){ 0 }, err);
}

static unsigned seconds_taken(const struct template *template)
{
	return (clock_now_ns() - template->started_ns) / NS_PER_S;
}

static void on_built(struct job *job, const struct error *failure)
{
	struct template *template = container_of(job, struct template, job);

	/* It was given up, and is wanted again since. */
	if (failure && template->builder.is_killed && !LIST_EMPTY(&template->waiters)) {
		random_hex(template->builder_id,
			   MACHINE_ID_DIGITS); /* the kill may be on its way */
		template->builder.is_killed = false;
		job_start(job);
		return;
	}
	event_free(template->progress_timer);
	hold_release(&template->image);
	examine(template);
	template->ready &= !failure;
	template->generation++;
	if (failure)
		log_line("template %s: %s", template->name, failure->text);
	else
		log_line("template %s made in %u s", template->name, seconds_taken(template));
	template->building = false;

	/* Held, since those who are told may let go of it. */
	struct template_ref own = { .hold = hold_take(template->node, PATH_TEMPLATES,
						      template->name) };

	waiters_finish(&template->waiters, failure);
	template_release(template->node, &own);
}

static void on_progress_due(evutil_socket_t fd, short what, void *context)
{
	struct template *template = context;
	autofree char *message = xasprintf("still booting (%u s)", seconds_taken(template));

	waiters_progress(&template->waiters, message);
}

static void start_job(struct template *template, const struct sandbox_spec *wanted, struct job job)
{
	struct node *node = template->node;
	struct sandbox_spec *spec = &template->spec;

	spec_free(spec);
	*spec = spec_of_template(wanted);
	random_hex(template->builder_id, MACHINE_ID_DIGITS);
	template->builder = (struct machine){ node, template->builder_id, spec, .pidfd = -1 };
	template->image = hold_take(node, PATH_IMAGES, spec->image_id);
	template->building = true;
	template->started_ns = clock_now_ns();
	template->job = job;
	job_start(&template->job);
}

static void start_building(struct template *template, const struct sandbox_spec *wanted)
{
	template->progress_timer = timer_new_repeating(on_progress_due, template, PROGRESS_MS);
	start_job(template, wanted, (struct job){ .work = build, .done = on_built });
}

static struct template *find(struct node *node, const char *name)
{
	struct template *template;

	LIST_FOREACH(template, &node->templates, link)
		if (text_equal(template->name, name))
			return template;
	template = xcalloc(1, sizeof(*template));
	template->node = node;
	snprintf(template->name, sizeof(template->name), "%s", name);
	LIST_INSERT_HEAD(&node->templates, template, link);
	return template;
}

/* The one that new sandboxes get, or NULL. */
static struct template *current_edition(struct node *node, const char *name)
{
	struct template *template;

	LIST_FOREACH(template, &node->templates, link)
		if (!template->obsolete && !template->predecessor &&
		    are_editions_of_one(template->name, name))
			return template;
	return NULL;
}

static uint64_t cache_limit(const struct template *template)
{
	uint64_t percent = template->node->settings->template_cache;

	return MIN(template->spec.memory_mib * MIB * percent / 100, CACHE_MAX);
}

/* Gives 1 if there is nothing to learn. */
static int study(struct job *job, struct error *err)
{
	struct template *template = container_of(job, struct template, job);
	autoclose int folder =
		storage_open_folder(PATH_TEMPLATES, template->predecessor->name, err);
	autobuffer struct buffer learnt = { 0 };

	if (folder < 0)
		return -1;
	if (!learnt_extend(folder, &template->lessons, cache_limit(template), &learnt))
		return 1;
	return storage_require_room(err)
		       ?: template_build(&template->builder, template->name, &learnt, err);
}

static void on_studied(struct job *job, const struct error *failure)
{
	struct template *template = container_of(job, struct template, job);
	struct node *node = template->node;
	struct template *former = find(node, template->predecessor->name), *serving = former;

	buffer_free(&template->lessons);
	hold_release(&template->image);
	hold_release(&template->predecessor);
	template->building = false;
	/* Its rehearsal may have been broken off, too. */
	template->obsolete |= job->result || template->builder.is_killed || former->building;
	if (failure && !template->builder.is_killed)
		log_line("template %s: %s", template->name, failure->text);
	if (!template->obsolete) {
		log_line("template %s has learnt its sandboxes' files in %u s", template->name,
			 seconds_taken(template));
		examine(template);
		template->reads = former->reads;
		template->tries = former->tries;
		former->reads = (struct buffer){ 0 };
		former->obsolete = true;
		serving = template;
	}
	if (job->result <= 0) {
		serving->rests_until_ns =
			clock_deadline(1000 << MIN(serving->tries, REST_DOUBLINGS_MAX));
		serving->tries++;
	}
	trim(node);
	timer_set(node->study_timer, 0);
}

static void start_next_edition(struct template *former)
{
	struct node *node = former->node;
	autofree char *name = xasprintf("%.*s.%lu", (int)key_length(former->name), former->name,
					edition_of(former->name) + 1);
	struct template *template = find(node, name);

	template->lessons = former->reads;
	former->reads = (struct buffer){ 0 };
	/* One that was discarded is still in use. */
	if (template->obsolete) {
		buffer_free(&template->lessons);
		return;
	}
	template->predecessor = hold_take(node, PATH_TEMPLATES, former->name);
	start_job(template, &former->spec, (struct job){ .work = study, .done = on_studied });
}

/* One at a time, since no quota covers the builder's memory or its CPU. */
static void on_study_due(evutil_socket_t fd, short what, void *context)
{
	struct node *node = context;
	struct template *template, *next = NULL;

	LIST_FOREACH(template, &node->templates, link) {
		if (template->predecessor)
			return;
		if (template->reads.len && template->ready && !template->obsolete &&
		    (!next || template->rests_until_ns < next->rests_until_ns))
			next = template;
	}
	if (!next || node->is_stopping)
		return;

	int rest_ms = clock_ms_until(next->rests_until_ns);

	if (!rest_ms)
		start_next_edition(next);
	timer_set(node->study_timer, rest_ms);
}

static void on_reads(struct node *node, const char *name, const struct sandbox_spec *spec,
		     const struct buffer *reads)
{
	struct template *template = current_edition(node, name);

	if (!template || template->building || template->reads.len + reads->len > UNSTUDIED_MAX)
		return;
	spec_free(&template->spec);
	template->spec = spec_copy(spec);
	/* Its next edition would be evicted at once. */
	if (template->bytes + cache_limit(template) > node->settings->template_limit * MIB)
		return;
	if (!template->reads.len)
		template->rests_until_ns = MAX(template->rests_until_ns, clock_now_ns());
	buffer_append(&template->reads, reads->data, reads->len);
	timer_set(node->study_timer, 0);
}

static void give_up(struct template *template)
{
	template->obsolete = true;
	if (template->predecessor)
		machine_kill(&template->builder);
}

void templates_stop_learning(struct node *node)
{
	struct template *template;

	lessons_end(node, "");
	LIST_FOREACH(template, &node->templates, link)
		if (template->predecessor)
			give_up(template);
}

static void pass_lesson_on(struct template_ref *ref)
{
	if (ref->lesson)
		lesson_watch(ref->lesson, ref->hold->name, on_reads);
	ref->lesson = NULL;
}

static struct template *hold_for(struct node *node, const struct sandbox_row *sandbox,
				 struct template_ref *ref)
{
	autofree char *selection = spec_name_template(&sandbox->spec);
	autofree char *name = xasprintf("%s-%" PRId64 "-%s%s", node->host->kit.id, sandbox->account,
					selection, node->net.facts.ipv6.family ? "-ipv6" : "");
	struct template *template = current_edition(node, name) ?: find(node, name);
	struct hold *hold = hold_take(node, PATH_TEMPLATES, template->name);

	pass_lesson_on(ref);
	hold_release(&ref->hold);
	ref->hold = hold;
	ref->generation = template->generation;
	return template;
}

bool template_acquire_if_ready(struct node *node, const struct sandbox_row *sandbox,
			       struct template_ref *ref)
{
	struct template *template = hold_for(node, sandbox, ref);

	if (template->ready) {
		template->used_ns = clock_wall_ns();
		return true;
	}
	template_release(node, ref);
	return false;
}

bool template_acquire(struct node *node, const struct sandbox_row *sandbox,
		      struct template_ref *ref, struct waiter *waiter)
{
	const struct sandbox_spec *spec = &sandbox->spec;
	struct template *template = hold_for(node, sandbox, ref);

	template->used_ns = clock_wall_ns();
	if (template->ready)
		return true;
	if (!template->building)
		start_building(template, spec);

	autofree char *message = xasprintf("booting a template for %s with %" PRIu64
					   " vCPU and %" PRIu64 " MiB; this happens once",
					   spec->image, spec->cpus, spec->memory_mib);

	waiters_add(&template->waiters, waiter);
	if (waiter->on_progress)
		waiter->on_progress(waiter, message);
	return false;
}

void template_release(struct node *node, struct template_ref *ref)
{
	if (!ref->hold)
		return;

	struct template *template = find(node, ref->hold->name);

	pass_lesson_on(ref);
	hold_release(&ref->hold);
	/* Its memory was admitted only as that of the sandboxes that waited for it. */
	if (template->building && !hold_exists(node, PATH_TEMPLATES, template->name))
		machine_kill(&template->builder);
	trim(node);
}

void template_discard(struct node *node, const struct template_ref *ref)
{
	struct template *template = find(node, ref->hold->name);

	/* Unless somebody has had it made anew since. */
	if (template->generation == ref->generation)
		template->ready = false;
}

static void read_image_id(const struct template *template, char id[MACHINE_ID_SIZE])
{
	if (sscanf(template->name, "%*[^-]-%*[^-]-%16[^-]", id) != 1)
		*id = '\0';
}

static void load(void *context, const char *name)
{
	struct node *node = context;
	struct template *template = find(node, name);
	char image_id[MACHINE_ID_SIZE];

	read_image_id(template, image_id);
	examine(template);
	template->obsolete = !text_after(name, node->host->kit.id) ||
			     (edition_of(name) && !node->settings->template_cache) ||
			     (!text_equal(image_id, BASE_IMAGE) &&
			      !node->events.is_stored(node->events.context, PATH_IMAGES, image_id));
}

void templates_load(struct node *node)
{
	struct template *template, *other;

	node->study_timer = timer_new(on_study_due, node);
	storage_list(PATH_TEMPLATES, load, node);
	LIST_FOREACH(template, &node->templates, link)
		LIST_FOREACH(other, &node->templates, link)
			template->obsolete |=
				other->ready &&are_editions_of_one(template->name, other->name) &&
				edition_of(other->name) > edition_of(template->name);
	trim(node);
}

void templates_remove_for_image(struct node *node, const char *image_id)
{
	struct template *template;
	char id[MACHINE_ID_SIZE];

	LIST_FOREACH(template, &node->templates, link) {
		read_image_id(template, id);
		if (text_equal(id, image_id))
			give_up(template);
	}
	trim(node);
}

void templates_forget_learnt(struct node *node, int64_t account)
{
	autofree char *prefix = xasprintf("%s-%" PRId64 "-", node->host->kit.id, account);
	struct template *template;

	lessons_end(node, prefix);
	LIST_FOREACH(template, &node->templates, link) {
		if (!text_after(template->name, prefix))
			continue;
		buffer_free(&template->reads);
		if (edition_of(template->name))
			give_up(template);
	}
	trim(node);
}
