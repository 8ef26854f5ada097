#include "api/sandbox/template.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "api/model/paths.h"
#include "api/sandbox/agent_call.h"
#include "api/sandbox/launch.h"
#include "api/sandbox/rehearsal.h"
#include "api/sandbox/spares.h"
#include "api/store/pool.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/random.h"
#include "lib/base/text.h"

#define PROGRESS_SECONDS 5
#define NAME_SIZE 160

struct template
{
	LIST_ENTRY(template) link;
	struct daemon *daemon;
	/* KIT-ACCOUNT-IMAGE-DISK-CPUSxMEMORY, and -ipv6 with a firewall or -nonet with no
	 * interface. */
	char name[NAME_SIZE];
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
		builder->host->net.facts.ipv6.family && !builder->spec->lacks_network_device;
	autoclose int folder = -1, disk = -1;

	if (launch_prepare_disk(builder, err) < 0 || machine_boot(builder, err) < 0 ||
	    (has_ipv6 && agent_ask(builder->id, WIRE_RAISE_FIREWALL, err) < 0) ||
	    agent_ask(builder->id, WIRE_SYNC, err) < 0 || capture_in_place(builder, err) < 0)
		return -1;
	/* Onto an inode that no monitor has ever held. */
	if ((folder = machine_open_folder(builder, err)) < 0 ||
	    (disk = pool_open_file(folder, FILE_DISK, O_RDONLY, err)) < 0 ||
	    pool_publish(disk, folder, FILE_DISK, err) < 0)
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

	if (!template->daemon->setup->reflinks)
		blocks += stat_file(template, FILE_DISK).st_blocks;
	template->bytes = blocks * 512;
	template->ready = state.st_nlink;
	template->used_ns = NS_PER_S *state.st_mtim.tv_sec + state.st_mtim.tv_nsec;
}

/* On the file too, for the next daemon. */
static void mark_used(struct template *template)
{
	autofree char *path = xasprintf(PATH_TEMPLATES "/%s/" FILE_STATE, template->name);

	template->used_ns = clock_wall_ns();
	utimensat(AT_FDCWD, path, NULL, 0);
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
		hold_remove_when_free(template->daemon, PATH_SNAPSHOTS, id);
	}
	LIST_REMOVE(template, link);
	free(template);
}

static struct template *next_to_evict(struct daemon *daemon)
{
	struct template *template, *oldest = NULL;
	uint64_t total = 0;

	LIST_FOREACH(template, &daemon->templates, link) {
		total += template->bytes;
		if (template->building || hold_exists(daemon, PATH_TEMPLATES, template->name))
			continue;
		if (template->obsolete || !template->ready)
			return template;
		if (!oldest || template->used_ns < oldest->used_ns)
			oldest = template;
	}
	return total > daemon->setup->template_limit_mib * MIB ? oldest : NULL;
}

static void trim(struct daemon *daemon)
{
	for (struct template *template; (template = next_to_evict(daemon));)
		evict(template);
}

static int build(struct job *job, struct error *err)
{
	struct template *template = container_of(job, struct template, job);
	autofree char *from = xasprintf(PATH_SANDBOXES "/%s", template->builder_id);
	autofree char *to = xasprintf(PATH_TEMPLATES "/%s", template->name);
	int result = boot_and_save(&template->builder, err);

	machine_end(&template->builder);
	pool_remove_folder(PATH_TEMPLATES, template->name);
	if (result == 0 && rename(from, to) < 0)
		result = error_set(err, errno, "save the template");
	pool_remove_folder(PATH_SANDBOXES, template->builder_id);

	autoclose int folder = result ?: pool_open_folder(PATH_TEMPLATES, template->name, err);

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
		template->builder.is_killed = false;
		job_start(&template->daemon->jobs, job);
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
	struct template_ref own = { .hold = hold_take(template->daemon, PATH_TEMPLATES,
						      template->name) };

	waiters_finish(&template->waiters, failure);
	template_release(template->daemon, &own);
}

static void on_progress_due(evutil_socket_t fd, short what, void *context)
{
	struct template *template = context;
	autofree char *message = xasprintf("still booting (%u s)", seconds_taken(template));

	waiters_progress(&template->waiters, message);
}

static void start_building(struct template *template, const struct sandbox_spec *wanted)
{
	struct daemon *daemon = template->daemon;
	struct sandbox_spec *spec = &template->spec;

	spec_init(spec);
	memcpy(spec->image_id, wanted->image_id, sizeof(spec->image_id));
	spec->network.mode = NET_NONE;
	spec->lacks_network_device = wanted->lacks_network_device;
	spec->cpus = wanted->cpus;
	spec->memory_mib = wanted->memory_mib;
	spec->disk_mib = wanted->disk_mib;
	random_hex(template->builder_id, MACHINE_ID_DIGITS);
	template->builder =
		(struct machine){ &daemon->host, template->builder_id, spec, .pidfd = -1 };
	template->image = hold_take(daemon, PATH_IMAGES, spec->image_id);
	template->building = true;
	template->started_ns = clock_now_ns();
	template->progress_timer =
		event_new(daemon->base, -1, EV_PERSIST, on_progress_due, template);
	evtimer_add(template->progress_timer, &(struct timeval){ .tv_sec = PROGRESS_SECONDS });
	template->job = (struct job){ .work = build, .done = on_built };
	job_start(&daemon->jobs, &template->job);
}

static struct template *find(struct daemon *daemon, const char *name)
{
	struct template *template;

	LIST_FOREACH(template, &daemon->templates, link)
		if (text_equal(template->name, name))
			return template;
	template = xcalloc(1, sizeof(*template));
	template->daemon = daemon;
	snprintf(template->name, sizeof(template->name), "%s", name);
	LIST_INSERT_HEAD(&daemon->templates, template, link);
	return template;
}

static struct template *hold_for(struct daemon *daemon, const struct sandbox_row *sandbox,
				 struct template_ref *ref)
{
	const struct sandbox_spec *spec = &sandbox->spec;
	autofree char *name = xasprintf("%s-%" PRId64 "-%s-%" PRIu64 "-%ux%" PRIu64 "%s",
					daemon->host.kit->id, sandbox->account, spec->image_id,
					spec->disk_mib, spec->cpus, spec->memory_mib,
					spec->lacks_network_device	     ? "-nonet"
					: daemon->host.net.facts.ipv6.family ? "-ipv6"
									     : "");
	struct template *template = find(daemon, name);

	ref->hold = ref->hold ?: hold_take(daemon, PATH_TEMPLATES, name);
	ref->generation = template->generation;
	return template;
}

bool template_acquire_if_ready(struct daemon *daemon, const struct sandbox_row *sandbox,
			       struct template_ref *ref)
{
	struct template *template = hold_for(daemon, sandbox, ref);

	if (template->ready) {
		mark_used(template);
		return true;
	}
	template_release(daemon, ref);
	return false;
}

bool template_acquire(struct daemon *daemon, const struct sandbox_row *sandbox,
		      struct template_ref *ref, struct waiter *waiter)
{
	const struct sandbox_spec *spec = &sandbox->spec;
	struct template *template = hold_for(daemon, sandbox, ref);

	mark_used(template);
	if (template->ready)
		return true;
	if (!template->building)
		start_building(template, spec);

	autofree char *message = xasprintf("booting a template for %s with %u vCPU and %" PRIu64
					   " MiB; this happens once",
					   spec->image, spec->cpus, spec->memory_mib);

	waiters_add(&template->waiters, waiter);
	if (waiter->on_progress)
		waiter->on_progress(waiter, message);
	return false;
}

void template_release(struct daemon *daemon, struct template_ref *ref)
{
	if (!ref->hold)
		return;

	struct template *template = find(daemon, ref->hold->name);

	hold_release(&ref->hold);
	/* Its memory was admitted only as that of the sandboxes that waited for it. */
	if (template->building && !hold_exists(daemon, PATH_TEMPLATES, template->name))
		machine_kill(&template->builder);
	trim(daemon);
}

void template_discard(struct daemon *daemon, const struct template_ref *ref)
{
	struct template *template = find(daemon, ref->hold->name);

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
	struct daemon *daemon = context;
	struct template *template = find(daemon, name);
	char image_id[MACHINE_ID_SIZE];
	struct error ignored;

	read_image_id(template, image_id);
	examine(template);
	template->obsolete = !text_after(name, daemon->host.kit->id) ||
			     (!text_equal(image_id, BASE_IMAGE) &&
			      db_has_id(daemon->db, "images", image_id, &ignored) == 0);
}

void templates_load(struct daemon *daemon)
{
	pool_list(PATH_TEMPLATES, load, daemon);
	trim(daemon);
}

void templates_remove_for_image(struct daemon *daemon, const char *image_id)
{
	struct template *template;
	char id[MACHINE_ID_SIZE];

	spares_forget_image(daemon, image_id);
	LIST_FOREACH(template, &daemon->templates, link) {
		read_image_id(template, id);
		template->obsolete |= text_equal(id, image_id);
	}
	trim(daemon);
}
