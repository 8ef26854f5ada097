#include "api/node/vm/template.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "api/base/loop.h"
#include "api/node/disks/storage.h"
#include "api/node/guest/agent_call.h"
#include "api/node/parts.h"
#include "api/node/vm/capture.h"
#include "api/node/vm/launch.h"
#include "api/node/vm/machine.h"
#include "api/node/vm/rehearsal.h"

#define PROGRESS_MS 5000

struct template
{
	LIST_ENTRY(template) link;
	struct node *node;
	/* KIT-ACCOUNT-IMAGE, the options that select it, and -ipv6 if it has a firewall. */
	char name[NAME_MAX + 1];
	unsigned generation;
	bool ready, obsolete;
	uint64_t bytes, used_ns;

	/* While it is being made, by a machine that is no sandbox. */
	bool building;
	struct job job;
	char builder_id[MACHINE_ID_SIZE];
	struct sandbox_spec spec;
	struct machine builder;
	struct hold *image;
	struct waiters waiters;
	struct event *progress_timer;
	uint64_t started_ns;
};

static int boot_and_save(struct machine *builder, struct error *err)
{
	bool has_ipv6 =
		builder->node->net.facts.ipv6.family && !builder->spec->lacks_network_device;
	autoclose int folder = -1, disk = -1;

	if (launch_prepare_disk(builder, err) < 0 || machine_boot(builder, err) < 0 ||
	    (has_ipv6 && agent_ask(builder->id, WIRE_RAISE_FIREWALL, err) < 0) ||
	    agent_ask(builder->id, WIRE_SYNC, err) < 0 || capture_in_place(builder, err) < 0)
		return -1;
	/* Onto an inode that no monitor has ever held. */
	if ((folder = machine_open_folder(builder, err)) < 0 ||
	    (disk = storage_open_file(folder, FILE_DISK, O_RDONLY, err)) < 0 ||
	    storage_publish(disk, folder, FILE_DISK, err) < 0)
		return -1;
	unlinkat(folder, FILE_CONSOLE, 0);
	return 0;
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
	free(template);
}

static struct template *next_to_evict(struct node *node)
{
	struct template *template, *oldest = NULL;
	uint64_t total = 0;

	LIST_FOREACH(template, &node->templates, link) {
		total += template->bytes;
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
	autofree char *from = xasprintf(PATH_SANDBOXES "/%s", template->builder_id);
	autofree char *to = xasprintf(PATH_TEMPLATES "/%s", template->name);
	int result = boot_and_save(&template->builder, err);

	machine_end(&template->builder);
	storage_remove_folder(PATH_TEMPLATES, template->name);
	if (result == 0 && rename(from, to) < 0)
		result = error_set(err, errno, "save the template");
	storage_remove_folder(PATH_SANDBOXES, template->builder_id);

	autoclose int folder = result ?: storage_open_folder(PATH_TEMPLATES, template->name, err);

	if (folder >= 0)
		rehearse_start(&template->builder, folder);
	return result;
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
	spec_free(&template->spec);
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

static void start_building(struct template *template, const struct sandbox_spec *wanted)
{
	struct node *node = template->node;
	struct sandbox_spec *spec = &template->spec;

	*spec = spec_of_template(wanted);
	random_hex(template->builder_id, MACHINE_ID_DIGITS);
	template->builder = (struct machine){ node, template->builder_id, spec, .pidfd = -1 };
	template->image = hold_take(node, PATH_IMAGES, spec->image_id);
	template->building = true;
	template->started_ns = clock_now_ns();
	template->progress_timer = timer_new_repeating(on_progress_due, template, PROGRESS_MS);
	template->job = (struct job){ .work = build, .done = on_built };
	job_start(&template->job);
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

static struct template *hold_for(struct node *node, const struct sandbox_row *sandbox,
				 struct template_ref *ref)
{
	autofree char *selection = spec_name_template(&sandbox->spec);
	autofree char *name = xasprintf("%s-%" PRId64 "-%s%s", node->host->kit.id, sandbox->account,
					selection, node->net.facts.ipv6.family ? "-ipv6" : "");
	struct template *template = find(node, name);

	ref->hold = ref->hold ?: hold_take(node, PATH_TEMPLATES, name);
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
			     (!text_equal(image_id, BASE_IMAGE) &&
			      !node->events.is_stored(node->events.context, PATH_IMAGES, image_id));
}

void templates_load(struct node *node)
{
	storage_list(PATH_TEMPLATES, load, node);
	trim(node);
}

void templates_remove_for_image(struct node *node, const char *image_id)
{
	struct template *template;
	char id[MACHINE_ID_SIZE];

	LIST_FOREACH(template, &node->templates, link) {
		read_image_id(template, id);
		template->obsolete |= text_equal(id, image_id);
	}
	trim(node);
}
