/* When a template gets its next edition, from what its sandboxes have read. */
#include <inttypes.h>

#include "api/base/loop.h"
#include "api/node/disks/storage.h"
#include "api/node/vm/learnt.h"
#include "api/node/vm/lesson.h"
#include "api/node/vm/template.h"
#include "api/node/vm/template_build.h"
#include "api/node/vm/template_parts.h"

#define CACHE_MAX (512 * MIB)
#define UNSTUDIED_MAX MIB
/* The rest between two editions doubles from a second to about an hour. */
#define REST_DOUBLINGS_MAX 12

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
	struct template *former = template_find(node, template->predecessor->name),
			*serving = former;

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
			 template_seconds_taken(template));
		template_examine(template);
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
	templates_trim(node);
	timer_set(node->study_timer, 0);
}

static void start_next_edition(struct template *former)
{
	struct node *node = former->node;
	autofree char *name = xasprintf("%.*s.%lu", (int)template_key_length(former->name),
					former->name, template_edition(former->name) + 1);
	struct template *template = template_find(node, name);

	template->lessons = former->reads;
	former->reads = (struct buffer){ 0 };
	/* One that was discarded is still in use. */
	if (template->obsolete) {
		buffer_free(&template->lessons);
		return;
	}
	template->predecessor = hold_take(node, PATH_TEMPLATES, former->name);
	template_start_job(template, &former->spec,
			   (struct job){ .work = study, .done = on_studied });
}

/* One at a time, since no quota covers the builder's memory or its CPU. */
void templates_study(evutil_socket_t fd, short what, void *context)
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

void template_take_reads(struct node *node, const char *name, const struct sandbox_spec *spec,
			 const struct buffer *reads)
{
	struct template *template = template_current_edition(node, name);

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

void templates_stop(struct node *node)
{
	struct template *template;

	lessons_end(node, "");
	LIST_FOREACH(template, &node->templates, link)
		if (template->predecessor || template_is_built_for_nobody(template))
			template_give_up(template);
}

void templates_forget_learnt(struct node *node, int64_t account)
{
	autofree char *prefix = xasprintf("%s-%" PRId64 "-", node->host->template_series, account);
	struct template *template;

	lessons_end(node, prefix);
	LIST_FOREACH(template, &node->templates, link) {
		if (!text_after(template->name, prefix))
			continue;
		buffer_free(&template->reads);
		if (template_edition(template->name))
			template_give_up(template);
	}
	templates_trim(node);
}

uint64_t templates_bytes_of(struct node *node, int64_t account)
{
	autofree char *prefix = xasprintf("%s-%" PRId64 "-", node->host->template_series, account);
	const struct template *template;
	uint64_t bytes = 0;

	LIST_FOREACH(template, &node->templates, link)
		bytes += text_after(template->name, prefix) ? template->bytes : 0;
	return bytes;
}
