#include "api/sandbox/template.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "api/sandbox/agent_call.h"
#include "api/store/paths.h"
#include "api/store/pool.h"
#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "lib/random.h"
#include "lib/text.h"

#define PROGRESS_SECONDS 5

struct template
{
	LIST_ENTRY(template) link;
	struct template_ref ref;
	bool ready;

	/* While it is being made, by a machine that is no sandbox. */
	bool building;
	struct job job;
	char builder_id[MACHINE_ID_SIZE];
	struct machine builder;
	struct waiters waiters;
	struct event *progress_timer;
	uint64_t started_ns;
};

static int boot_and_save(struct template *template, struct error *err)
{
	struct machine *builder = &template->builder;
	autoclose int folder = -1, disk = -1;

	if ((folder = pool_create_folder(PATH_SANDBOXES, builder->id, err)) < 0 ||
	    (disk = pool_clone(builder->host->kit->base_image_fd, folder, FILE_DISK, err)) < 0 ||
	    machine_boot(builder, err) < 0 || agent_sync(builder->id, err) < 0 ||
	    machine_save(builder, err) < 0)
		return -1;
	/* Onto an inode that no monitor has ever held. */
	if (pool_publish(disk, folder, FILE_DISK, err) < 0)
		return -1;
	unlinkat(folder, FILE_CONSOLE, 0);
	return 0;
}

static int build(struct job *job, struct error *err)
{
	struct template *template = container_of(job, struct template, job);
	autofree char *from = xasprintf(PATH_SANDBOXES "/%s", template->builder_id);
	autofree char *to = xasprintf(PATH_TEMPLATES "/%s", template->ref.name);
	int result = boot_and_save(template, err);

	machine_end(&template->builder);
	pool_remove_folder(PATH_TEMPLATES, template->ref.name);
	if (result == 0 && rename(from, to) < 0)
		result = error_set(err, errno, "save the template");
	pool_remove_folder(PATH_SANDBOXES, template->builder_id);
	return result;
}

static unsigned seconds_taken(const struct template *template)
{
	return (clock_now_ns() - template->started_ns) / NS_PER_S;
}

static void on_built(struct job *job, const struct error *failure)
{
	struct template *template = container_of(job, struct template, job);

	event_free(template->progress_timer);
	template->building = false;
	template->ready = !failure;
	template->ref.generation++;
	if (failure)
		log_line("template %s: %s", template->ref.name, failure->text);
	else
		log_line("template %s made in %u s", template->ref.name, seconds_taken(template));
	waiters_finish(&template->waiters, failure);
}

static void on_progress_due(evutil_socket_t fd, short what, void *context)
{
	struct template *template = context;
	autofree char *message = xasprintf("still booting (%u s)", seconds_taken(template));

	waiters_progress(&template->waiters, message);
}

static void start_building(struct daemon *daemon, struct template *template,
			   const struct sandbox_row *sandbox)
{
	static const struct sandbox_options no_options;

	random_hex(template->builder_id, MACHINE_ID_DIGITS);
	template->builder =
		(struct machine){ &daemon->host,       template->builder_id, sandbox->cpus,
				  sandbox->memory_mib, &no_options,	     -1 };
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
	autofree char *state = NULL;
	struct template *template;

	LIST_FOREACH(template, &daemon->templates, link)
		if (text_equal(template->ref.name, name))
			return template;
	template = xcalloc(1, sizeof(*template));
	snprintf(template->ref.name, sizeof(template->ref.name), "%s", name);
	state = xasprintf(PATH_TEMPLATES "/%s/" FILE_STATE, name);
	template->ready = access(state, F_OK) == 0;
	LIST_INSERT_HEAD(&daemon->templates, template, link);
	return template;
}

bool template_acquire(struct daemon *daemon, const struct sandbox_row *sandbox,
		      struct template_ref *ref, struct waiter *waiter)
{
	snprintf(ref->name, sizeof(ref->name), "%s-%" PRId64 "-%s-%ux%" PRIu64,
		 daemon->host.kit->id, sandbox->account, sandbox->image, sandbox->cpus,
		 sandbox->memory_mib);

	struct template *template = find(daemon, ref->name);

	ref->generation = template->ref.generation;
	if (template->ready)
		return true;
	if (!template->building)
		start_building(daemon, template, sandbox);

	autofree char *message = xasprintf("booting a template for %s with %u vCPU and %" PRIu64
					   " MiB; this happens once",
					   sandbox->image, sandbox->cpus, sandbox->memory_mib);

	waiters_add(&template->waiters, waiter);
	if (waiter->on_progress)
		waiter->on_progress(waiter, message);
	return false;
}

void template_discard(struct daemon *daemon, const struct template_ref *ref)
{
	struct template *template = find(daemon, ref->name);

	/* Unless somebody has had it made anew since. */
	if (template->ref.generation == ref->generation)
		template->ready = false;
}

static void remove_if_outdated(void *kit_id, const char *name)
{
	if (!text_after(name, kit_id))
		pool_remove_folder(PATH_TEMPLATES, name);
}

void templates_remove_outdated(struct daemon *daemon)
{
	pool_list(PATH_TEMPLATES, remove_if_outdated, daemon->host.kit->id);
}
