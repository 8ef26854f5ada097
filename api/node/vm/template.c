#include "api/node/vm/template.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "api/base/loop.h"
#include "api/node/disks/storage.h"
#include "api/node/parts.h"
#include "api/node/vm/lesson.h"
#include "api/node/vm/template_build.h"
#include "api/node/vm/template_parts.h"

#define PROGRESS_MS 5000

size_t template_key_length(const char *name)
{
	return strcspn(name, ".");
}

static bool are_editions_of_one(const char *name, const char *other)
{
	return template_key_length(name) == template_key_length(other) &&
	       strncmp(name, other, template_key_length(name)) == 0;
}

unsigned long template_edition(const char *name)
{
	return name[template_key_length(name)]
		       ? strtoul(name + template_key_length(name) + 1, NULL, 10)
		       : 0;
}

static struct stat stat_file(const struct template *template, const char *name)
{
	autofree char *path = xasprintf(PATH_TEMPLATES "/%s/%s", template->name, name);
	struct stat st = { 0 };

	stat(path, &st);
	return st;
}

/* A disk that is a reflink shares nearly all of its blocks with the image. */
void template_examine(struct template *template)
{
	struct stat state = stat_file(template, FILE_STATE), disk = stat_file(template, FILE_DISK);
	uint64_t blocks = state.st_blocks + stat_file(template, FILE_MEMORY ".0").st_blocks;

	if (!template->node->host->reflinks)
		blocks += disk.st_blocks;
	template->disk_mib = disk.st_size / MIB;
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

void templates_trim(struct node *node)
{
	for (struct template *template; (template = next_to_evict(node));)
		evict(template);
}

bool template_is_built_for_nobody(const struct template *template)
{
	return template->building && !template->builder.is_killed &&
	       !hold_exists(template->node, PATH_TEMPLATES, template->name);
}

static int build(struct job *job, struct error *err)
{
	struct template *template = container_of(job, struct template, job);

	if (template->smaller) {
		if (template_grow(&template->builder, template->name, template->smaller->name,
				  err) == 0)
			return 0;
		log_line("template %s needs a boot: %s", template->name, err->text);
	}
	return template_build(&template->builder, template->name, &(struct buffer){ 0 }, err);
}

unsigned template_seconds_taken(const struct template *template)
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
	hold_release(&template->smaller);
	hold_release(&template->image);
	template_examine(template);
	template->ready &= !failure;
	template->generation++;
	if (failure)
		log_line("template %s: %s", template->name, failure->text);
	else
		log_line("template %s made in %u s", template->name,
			 template_seconds_taken(template));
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
	autofree char *message =
		xasprintf("still %s (%u s)", template->smaller ? "growing" : "booting",
			  template_seconds_taken(template));

	waiters_progress(&template->waiters, message);
}

void template_start_job(struct template *template, const struct sandbox_spec *wanted,
			struct job job)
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

static char *key_for(const struct node *node, int64_t account, const struct sandbox_spec *spec)
{
	autofree char *selection = spec_name_template(spec);

	return xasprintf("%s-%" PRId64 "-%s%s", node->host->template_series, account, selection,
			 node->net.facts.ipv6.family ? "-ipv6" : "");
}

/* Of those that differ only in having a smaller disk, the one that was used last; or NULL. */
static struct template *find_smaller(struct node *node, const struct sandbox_row *sandbox)
{
	struct sandbox_spec other = sandbox->spec;
	struct template *template, *found = NULL;

	LIST_FOREACH(template, &node->templates, link) {
		if (!template->ready || template->obsolete ||
		    (other.disk_mib = template->disk_mib) >= sandbox->spec.disk_mib ||
		    (found && found->used_ns > template->used_ns))
			continue;

		autofree char *key = key_for(node, sandbox->account, &other);

		if (are_editions_of_one(template->name, key))
			found = template;
	}
	return found;
}

static void start_building(struct template *template, const struct sandbox_row *sandbox)
{
	const struct template *smaller = find_smaller(template->node, sandbox);

	/* Only an edition is dropped when its account's lessons are to be forgotten. */
	if (smaller && !template->needs_boot &&
	    (template_edition(template->name) || !template_edition(smaller->name)))
		template->smaller = hold_take(template->node, PATH_TEMPLATES, smaller->name);
	template->progress_timer = timer_new_repeating(on_progress_due, template, PROGRESS_MS);
	template_start_job(template, &sandbox->spec,
			   (struct job){ .work = build, .done = on_built });
}

struct template *template_find(struct node *node, const char *name)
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

struct template *template_current_edition(struct node *node, const char *name)
{
	struct template *template;

	LIST_FOREACH(template, &node->templates, link)
		if (!template->obsolete && !template->predecessor &&
		    are_editions_of_one(template->name, name))
			return template;
	return NULL;
}

void template_give_up(struct template *template)
{
	template->obsolete = true;
	if (template->predecessor || template_is_built_for_nobody(template))
		machine_kill(&template->builder);
}

static void pass_lesson_on(struct template_ref *ref)
{
	if (ref->lesson)
		lesson_watch(ref->lesson, ref->hold->name, template_take_reads);
	ref->lesson = NULL;
}

/* One that will be grown from an edition has what that has learnt, and so is an edition too. */
static struct template *add_first_edition(struct node *node, const struct sandbox_row *sandbox,
					  const char *key)
{
	const struct template *smaller = find_smaller(node, sandbox), *other;
	unsigned long last = 0;

	if (!smaller || !template_edition(smaller->name))
		return template_find(node, key);
	LIST_FOREACH(other, &node->templates, link)
		if (are_editions_of_one(other->name, key))
			last = MAX(last, template_edition(other->name));

	autofree char *name = xasprintf("%s.%lu", key, last + 1);

	return template_find(node, name);
}

static struct template *hold_for(struct node *node, const struct sandbox_row *sandbox,
				 struct template_ref *ref)
{
	autofree char *key = key_for(node, sandbox->account, &sandbox->spec);
	struct template *template =
		template_current_edition(node, key) ?: add_first_edition(node, sandbox, key);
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
		start_building(template, sandbox);

	autofree char *message = template->smaller
					 ? xasprintf("growing a template's disk to %" PRIu64
						     " MiB; this happens once",
						     spec->disk_mib)
					 : xasprintf("booting a template for %s with %" PRIu64
						     " vCPU and %" PRIu64 " MiB; this happens once",
						     spec->image, spec->cpus, spec->memory_mib);

	waiters_add(&template->waiters, waiter);
	if (waiter->on_progress)
		waiter->on_progress(waiter, message);
	return false;
}

/* A server may take longer than any client waits, and so would never get ready. */
static bool may_go_on_unasked(const struct template *template)
{
	const struct template *other;

	LIST_FOREACH(other, &template->node->templates, link)
		if (other != template && !other->predecessor && template_is_built_for_nobody(other))
			return false;
	return spec_has_server(&template->spec) && !template->obsolete &&
	       !template->node->is_stopping;
}

void template_release(struct node *node, struct template_ref *ref)
{
	if (!ref->hold)
		return;

	struct template *template = template_find(node, ref->hold->name);

	pass_lesson_on(ref);
	hold_release(&ref->hold);
	/* Its memory was admitted only as that of the sandboxes that waited for it. */
	if (template_is_built_for_nobody(template) && !may_go_on_unasked(template))
		machine_kill(&template->builder);
	templates_trim(node);
}

void template_discard(struct node *node, const struct template_ref *ref)
{
	struct template *template = template_find(node, ref->hold->name);

	/* Unless somebody has had it made anew since. */
	if (template->generation == ref->generation)
		template->ready = false;
	template->needs_boot = true;
}

static void read_image_id(const struct template *template, char id[MACHINE_ID_SIZE])
{
	if (sscanf(template->name, "%*[^-]-%*[^-]-%16[^-]", id) != 1)
		*id = '\0';
}

static void load(void *context, const char *name)
{
	struct node *node = context;
	struct template *template = template_find(node, name);
	char image_id[MACHINE_ID_SIZE];

	read_image_id(template, image_id);
	template_examine(template);
	template->obsolete = !text_after(name, node->host->template_series) ||
			     (template_edition(name) && !node->settings->template_cache) ||
			     (!text_equal(image_id, BASE_IMAGE) &&
			      !node->events.is_stored(node->events.context, PATH_IMAGES, image_id));
}

void templates_load(struct node *node)
{
	struct template *template, *other;

	node->study_timer = timer_new(templates_study, node);
	storage_list(PATH_TEMPLATES, load, node);
	LIST_FOREACH(template, &node->templates, link)
		LIST_FOREACH(other, &node->templates, link)
			template->obsolete |=
				other->ready &&are_editions_of_one(template->name, other->name) &&
				template_edition(other->name) > template_edition(template->name);
	templates_trim(node);
}

void templates_remove_for_image(struct node *node, const char *image_id)
{
	struct template *template;
	char id[MACHINE_ID_SIZE];

	LIST_FOREACH(template, &node->templates, link) {
		read_image_id(template, id);
		if (text_equal(id, image_id))
			template_give_up(template);
	}
	templates_trim(node);
}

void templates_list_images(struct node *node, unsigned most, struct buffer *ids)
{
	struct template *template;
	char id[MACHINE_ID_SIZE];

	LIST_FOREACH(template, &node->templates, link) {
		read_image_id(template, id);
		if (most && !template->obsolete && !strstr(buffer_text(ids), id)) {
			buffer_printf(ids, " %s", id);
			most--;
		}
	}
}
