/* The builds of templates that are planned, running or just over. A restart forgets them. */
#include "api/front/e2b/build.h"
#include "api/front/e2b/handlers.h"
#include "api/front/e2b/paging.h"
#include "api/front/e2b/step.h"
#include "api/front/e2b/templates.h"
#include "api/front/e2b/uploads.h"

#define KEPT_MS (UINT64_C(3600) * 1000)
#define KEPT_MAX 32 /* of one account */
#define MEMORY_MIB_DEFAULT 1024
#define ENTRIES_DEFAULT 100

static LIST_HEAD(, template_build) builds; /* newest first */

static bool is_over(const struct template_build *build)
{
	return text_equal(build->status, "ready") || text_equal(build->status, "error");
}

static void forget(evutil_socket_t fd, short what, void *context)
{
	autofree struct template_build *build = context;

	LIST_REMOVE(build, link);
	event_free(build->timer);
	free(build->name);
	json_decref(build->tags);
	json_decref(build->record);
	json_decref(build->log);
	json_decref(build->reason);
	buffer_free(&build->unfinished_line);
}

static bool make_room(struct request *request)
{
	struct template_build *each, *oldest = NULL;
	unsigned count = 0;

	LIST_FOREACH(each, &builds, link) {
		if (each->account != request->caller.account.serial)
			continue;
		count++;
		oldest = text_equal(each->status, "building") ? oldest : each;
	}
	if (count >= KEPT_MAX && oldest)
		forget(-1, 0, oldest);
	return count < KEPT_MAX || oldest ||
	       request_refuse(request, 429,
			      "%d builds of this account are running; wait for one to end",
			      KEPT_MAX);
}

static json_t *draw_uuid(void)
{
	char digits[31];

	random_hex(digits, sizeof(digits) - 1);
	return json_sprintf("%.8s-%.4s-4%.3s-8%.3s-%.12s", digits, digits + 8, digits + 12,
			    digits + 15, digits + 18);
}

void e2b_plan_build(struct request *request)
{
	const json_t *input = request->input;
	const char *tag;
	autofree char *name = templates_read_name(
		request, given_text(input, "name") ?: text_field(input, "alias"), &tag);
	autojson json_t *tags = name ? templates_read_tags(request, name, given(input, "tags"))
				     : NULL,
			*id = draw_uuid();

	if (!tags || !succeeds(ask(request, "planBuild", "{ss}", "name", name)) ||
	    !make_room(request))
		return;
	if (tag || !json_array_size(tags))
		json_array_insert_new(tags, 0, json_string(tag ?: DEFAULT_TAG));

	struct template_build *build = xcalloc(1, sizeof(*build));

	*build = (struct template_build){
		.account = request->caller.account.serial,
		xstrdup(name),
		json_deep_copy(tags),
		json_pack("{sO so sI sI}", "id", id, "image",
			  json_sprintf("e2b/%s:%s", name, json_string_value(id)), "cpus",
			  (json_int_t)number_or(input, "cpuCount", 1), "memoryMib",
			  (json_int_t)number_or(input, "memoryMB", MEMORY_MIB_DEFAULT)),
		number_field(input, "minFreeDiskMb"),
		"waiting",
		json_array(),
		.timer = timer_new(forget, build)
	};
	LIST_INSERT_HEAD(&builds, build, link);
	timer_set(build->timer, KEPT_MS);
	request_answer(request, 202,
		       json_pack("{ss sO sb s[s] s[s] sO}", "templateID", name, "buildID", id,
				 "public", false, "names", name, "aliases", name, "tags", tags));
}

static struct template_build *find(struct request *request)
{
	struct template_build *build;

	LIST_FOREACH(build, &builds, link)
		if (build->account == request->caller.account.serial &&
		    text_equal(text_field(build->record, "id"), request->in_path[1]))
			return build;
	request_refuse(request, 404,
		       "there is no such build, or the daemon has been restarted; build again");
	return NULL;
}

static void run(struct request *request)
{
	struct template_build *build = request->context, *other;

	build->status = build_run(request, build) ? "ready" : "error";
	if (text_equal(build->status, "error"))
		build->reason = json_pack("{so so s[]}", "message",
					  json_from_text(request->refusal.message), "step",
					  build->has_image ? json_string("finalize")
					  : build->step	   ? json_sprintf("%u", build->step)
							   : json_string("base"),
					  "logEntries");
	timer_set(build->timer, KEPT_MS);
	LIST_FOREACH(other, &builds, link)
		if (other->account == build->account && !is_over(other))
			return;
	uploads_drop(build->account);
}

void e2b_start_build(struct request *request)
{
	struct template_build *build =
		succeeds(ask(request, "planBuild", "{ss}", "name", request->in_path[0]))
			? find(request)
			: NULL;

	if (build && !text_equal(build->status, "waiting")) {
		request_refuse(request, 409, "that build has been started already");
	} else if (build && request_start_in_background(request, run, build)) {
		build->status = "building";
		evtimer_del(build->timer);
		request_answer(request, 202, NULL);
	}
}

void e2b_follow_build(struct request *request)
{
	uint64_t offset = 0, limit = ENTRIES_DEFAULT;

	if (!query_number(request, "logsOffset", INT32_MAX, &offset) ||
	    !query_number(request, "limit", INT32_MAX, &limit) ||
	    !succeeds(ask(request, "readTemplates", "{}")))
		return;

	const struct template_build *build = find(request);

	if (!build &&
	    !succeeds(templates_find_build(request, request->in_path[0], request->in_path[1])))
		return;

	json_t *entries = json_array();

	for (size_t i = offset; build && i < json_array_size(build->log) && i < offset + limit; i++)
		json_array_append_new(entries, json_deep_copy(json_array_get(build->log, i)));
	request_answer(request, 200,
		       json_pack("{ss ss ss s[] so so*}", "templateID", request->in_path[0],
				 "buildID", request->in_path[1], "status",
				 build ? build->status : "ready", "logs", "logEntries", entries,
				 "reason", build ? json_deep_copy(build->reason) : NULL));
}
