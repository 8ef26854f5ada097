#include "api/front/e2b/templates.h"

#include "api/front/e2b/handlers.h"
#include "api/front/e2b/paging.h"
#include "api/front/e2b/snapshots.h"
#include "api/front/e2b/step.h"
#include "api/http/headers.h"

#define NOTE "template"
#define NAME_LENGTH_MAX 128
#define TAGS_MAX 1000
#define INTERPRETER_MEMORY_MIB 1024

static const struct stock {
	const char *template, *image;
	json_int_t memory_mib;
} stock[] = {
	{ "base", "debian", 0 },
	{ "sandboxer-base", "base", 0 },
	{ "code-interpreter-v1", "interpreter", INTERPRETER_MEMORY_MIB },
};

char *templates_read_name(struct request *request, const char *reference, const char **tag)
{
	autofree char *name = text_lowered(xstrndup(reference, strcspn(reference, ":")));

	*tag = text_after(reference + strlen(name), ":");
	if (text_is_name(name, NAME_LENGTH_MAX, "-_.") &&
	    (!*tag || text_is_name(*tag, NAME_LENGTH_MAX, "-_.")))
		return xstrdup(name);
	request_refuse(request, 400,
		       "a template is named NAME or NAME:TAG, each of up to 128 letters, digits, "
		       "'-', '_' and '.'");
	return NULL;
}

json_t *templates_read_tags(struct request *request, const char *name, const json_t *tags)
{
	autojson json_t *read = json_array();

	for_each_text(text, tags) {
		const char *tag = text_after(text_after(text, name) ?: "", ":") ?: text;

		if (!text_is_name(tag, NAME_LENGTH_MAX, "-_.")) {
			request_refuse(request, 400,
				       "a tag has up to 128 letters, digits, '-', '_' and '.'");
			return NULL;
		}
		json_array_append_new(read, json_string(tag));
	}
	return json_incref(read);
}

static json_t *build_in(json_t *note, const char *tag_or_id)
{
	const char *tag;
	json_t *build;

	json_object_foreach(given(note, "tags"), tag, build)
		if (text_equal(tag, tag_or_id) || text_equal(text_field(build, "id"), tag_or_id))
			return build;
	return NULL;
}

json_t *templates_find_build(struct request *request, const char *name, const char *tag_or_id)
{
	autojson json_t *note = note_get(request, NOTE, name);

	return json_incref(build_in(note, tag_or_id));
}

static bool has_image(struct request *request, const char *name)
{
	return succeeds(ask(request, "getImage", "{ss}", "image", name));
}

static json_t *resolve_stock(struct request *request, const struct stock *each)
{
	if (has_image(request, each->image))
		return json_pack("{ss so*}", "image", each->image, "memoryMib",
				 each->memory_mib ? json_integer(each->memory_mib) : NULL);
	if (request_forgive(request, 404))
		request_refuse(request, 404,
			       "the template %s is the image %s, which this account lacks; 'sbx "
			       "e2b env' makes it",
			       each->template, each->image);
	return NULL;
}

json_t *templates_resolve(struct request *request, const char *reference)
{
	autofree char *name = text_lowered(xstrndup(reference, strcspn(reference, ":")));
	const char *tag = text_after(reference + strlen(name), ":") ?: DEFAULT_TAG;
	autojson json_t *build = templates_find_build(request, name, tag);

	if (build)
		return json_pick(build, (const char *const[]){ "image", "cpus", "memoryMib",
							       "diskMib", NULL });
	for (size_t i = 0; i < ARRAY_SIZE(stock); i++)
		if (text_equal(stock[i].template, name) && text_equal(tag, DEFAULT_TAG))
			return resolve_stock(request, &stock[i]);
	if (has_image(request, reference))
		return json_pack("{ss}", "image", reference);
	if (!request_forgive(request, 404) && !request_forgive(request, 400))
		return NULL;

	autojson json_t *snapshots = snapshots_named(request, reference);

	if (json_array_size(snapshots))
		return json_pack("{sO}", "from", given(json_array_get(snapshots, 0), "id"));
	if (snapshots)
		request_refuse(request, 404, "there is no template, image or snapshot %s",
			       reference);
	return NULL;
}

bool templates_set_tags(struct request *request, const char *name, const json_t *tags,
			json_t *build)
{
	autojson json_t *note = note_get(request, NOTE, name)
					?: json_pack("{s{} so}", "tags", "createdAt",
						     json_from_time(clock_wall_ns()));
	autojson json_t *replaced = json_array();
	json_t *all = given(note, "tags"), *earlier;
	size_t i;

	for_each_text(tag, tags) {
		json_array_append(replaced, given(all, tag));
		json_object_del(all, tag);
		json_object_set(all, tag, build);
	}
	if (json_object_size(all) > TAGS_MAX)
		return request_refuse(request, 409, "a template has at most %d tags; remove some",
				      TAGS_MAX);
	json_object_set_new(note, "updatedAt", json_from_time(clock_wall_ns()));
	if (!note_put(request, NOTE, name, json_object_size(all) ? json_incref(note) : NULL))
		return false;
	json_array_foreach(replaced, i, earlier)
		if (!build_in(note, text_field(earlier, "id")) &&
		    !succeeds(ask(request, "deleteImage", "{sO}", "image",
				  given(earlier, "image"))) &&
		    !request_forgive(request, 404))
			return false;
	return true;
}

static json_t *find(struct request *request, const char *operation, const char *name)
{
	autofree char *lowered = text_lowered(xstrdup(name));
	json_t *note;

	if (!succeeds(ask(request, operation, "{ss}", "name", lowered)))
		return NULL;
	if (!(note = note_get(request, NOTE, lowered)))
		request_refuse(request, 404, "there is no template %s", name);
	json_object_set_new(note, "name", json_string(lowered));
	return note;
}

void e2b_find_alias(struct request *request)
{
	const char *name = request->in_path[0];
	autofree char *lowered = text_lowered(xstrdup(name));

	if (succeeds(ask(request, "readTemplates", "{}")) &&
	    (succeeds(note_get(request, NOTE, lowered)) ||
	     succeeds(templates_resolve(request, name))))
		request_answer(request, 200,
			       json_pack("{ss# sb}", "templateID", lowered,
					 (int)strcspn(lowered, ":"), "public", false));
}

static json_t *describe_build(const json_t *build)
{
	const char *time = text_field(build, "createdAt");

	return json_pack("{sO ss ss ss ss sO sO sI ss}", "buildID", given(build, "id"), "status",
			 "ready", "createdAt", time, "updatedAt", time, "finishedAt", time,
			 "cpuCount", given(build, "cpus"), "memoryMB", given(build, "memoryMib"),
			 "diskSizeMB", number_field(build, "diskMib"), "envdVersion", ENVD_VERSION);
}

/* By their ids, each with its tags. */
static json_t *builds_of(json_t *note)
{
	json_t *builds = json_object(), *build;
	const char *tag;

	json_object_foreach(given(note, "tags"), tag, build) {
		const char *id = text_field(build, "id");

		if (!given(builds, id)) {
			json_object_set_new(builds, id, describe_build(build));
			json_object_set_new(given(builds, id), "tags", json_array());
		}
		json_array_append_new(given(given(builds, id), "tags"), json_string(tag));
	}
	return builds;
}

/* Starts are not counted. */
static json_t *describe(const char *name, json_t *note)
{
	autojson json_t *builds = builds_of(note);
	const json_t *usual = build_in(note, DEFAULT_TAG);
	json_t *described = describe_build(
		usual ?: json_object_iter_value(json_object_iter(given(note, "tags"))));

	json_object_update_new(
		described,
		json_pack("{ss s[s] s[s] sb sb sO sO sn sn si sI ss so*}", "templateID", name,
			  "names", name, "aliases", name, "public", false, "isDefault", false,
			  "createdAt", given(note, "createdAt"), "updatedAt",
			  given(note, "updatedAt"), "createdBy", "lastSpawnedAt", "spawnCount", 0,
			  "buildCount", (json_int_t)json_object_size(builds), "buildStatus",
			  "ready", "defaultBuild", usual ? describe_build(usual) : NULL));
	return described;
}

void e2b_describe_template(struct request *request)
{
	autojson json_t *note = find(request, "readTemplates", request->in_path[0]);

	if (note)
		request_answer(request, 200, describe(text_field(note, "name"), note));
}

void e2b_list_templates(struct request *request)
{
	autojson json_t *notes =
		succeeds(ask(request, "readTemplates", "{}")) ? note_list(request, NOTE) : NULL;
	autojson json_t *list = json_array();
	const char *name;
	json_t *note;

	json_object_foreach(notes, name, note)
		paging_add(list, text_field(note, "createdAt"), name, describe(name, note));
	if (notes)
		paging_answer(request, list, true);
}

void e2b_list_builds(struct request *request)
{
	autojson json_t *note = find(request, "readTemplates", request->in_path[0]),
			*builds = builds_of(note), *list = json_array();
	const char *tags = given_text(request->query, "tags"), *id;
	json_t *build;

	json_object_foreach(builds, id, build) {
		bool has_tag = !tags;

		for_each_text(tag, given(build, "tags"))
			has_tag |= head_lists(tags, tag);
		if (has_tag &&
		    head_lists(given_text(request->query, "statuses") ?: "ready", "ready"))
			paging_add(list, text_field(build, "createdAt"), id, json_incref(build));
	}
	if (note)
		paging_answer(request, list, true);
}

void e2b_list_tags(struct request *request)
{
	autojson json_t *note = find(request, "readTemplates", request->in_path[0]),
			*list = json_array();
	const char *tag;
	json_t *build;

	json_object_foreach(given(note, "tags"), tag, build)
		json_array_append_new(list, json_pack("{ss sO sO}", "tag", tag, "buildID",
						      given(build, "id"), "createdAt",
						      given(build, "createdAt")));
	if (note)
		request_answer(request, 200, json_incref(list));
}

void e2b_add_tags(struct request *request)
{
	const char *tag, *target = text_field(request->input, "target");
	autofree char *name = templates_read_name(request, target, &tag);
	autojson json_t *note = name ? find(request, "changeTemplate", name) : NULL;
	autojson json_t *tags =
		note ? templates_read_tags(request, name, given(request->input, "tags")) : NULL;
	json_t *build = build_in(note, tag ?: DEFAULT_TAG);

	if (tags && !build)
		request_refuse(request, 404, "there is no template %s", target);
	else if (tags && templates_set_tags(request, name, tags, build))
		request_answer(request, 201,
			       json_pack("{sO sO}", "tags", tags, "buildID", given(build, "id")));
}

void e2b_remove_tags(struct request *request)
{
	autojson json_t *note = find(request, "changeTemplate", text_field(request->input, "name"));
	const char *name = text_field(note, "name");
	autojson json_t *tags =
		note ? templates_read_tags(request, name, given(request->input, "tags")) : NULL;

	if (tags && templates_set_tags(request, name, tags, NULL))
		request_answer(request, 204, NULL);
}

static bool delete_snapshots(struct request *request, const char *name)
{
	autojson json_t *snapshots = snapshots_named(request, name);
	json_t *snapshot;
	size_t i;

	json_array_foreach(snapshots, i, snapshot)
		if (!succeeds(ask(request, "deleteSnapshot", "{sO}", "snapshot",
				  given(snapshot, "id"))))
			return false;
	return json_array_size(snapshots) ||
	       (snapshots &&
		request_refuse(request, 404, "there is no template or snapshot %s", name));
}

static bool delete_template(struct request *request, const char *name)
{
	autojson json_t *note = find(request, "changeTemplate", name), *tags = json_array();
	const char *tag;
	json_t *build;

	json_object_foreach(given(note, "tags"), tag, build)
		json_array_append_new(tags, json_string(tag));
	return note && templates_set_tags(request, name, tags, NULL);
}

/* For E2B, a snapshot is a template too. */
void e2b_delete_template(struct request *request)
{
	autofree char *name = text_lowered(xstrdup(request->in_path[0]));

	if (succeeds(note_get(request, NOTE, name))
		    ? delete_template(request, name)
		    : delete_snapshots(request, request->in_path[0]))
		request_answer(request, 204, NULL);
}
