/*
 * E2B's secrets, which rules for headers name. Their values are the variables of one environment,
 * and the rest of each is a note.
 */
#include "api/front/e2b/handlers.h"
#include "api/front/e2b/paging.h"
#include "api/front/e2b/step.h"
#include "api/model/network/header_rules.h"

#define NOTE "secret"
#define ID_PREFIX "sec_"

static json_t *describe(const json_t *environment, const char *name, const json_t *note)
{
	json_t *secret = json_pack("{ss+ ss si s{} sO sO sb so}", "secretID", ID_PREFIX, name,
				   "name", name, "currentVersion", 1, "metadata", "createdAt",
				   given(environment, "createdAt"), "updatedAt",
				   given(environment, "updatedAt"), "randomizedPlaceholder", false,
				   "placeholder", json_sprintf(RULES_SECRET_START "%s}", name));

	json_object_update_new(secret, json_deep_copy(note));
	return secret;
}

/* By their names. */
static json_t *find_all(struct request *request)
{
	autojson json_t *environment =
		ask(request, "getEnvironment", "{ss}", "environment", RULES_ENVIRONMENT);
	autojson json_t *notes =
		environment || request_forgive(request, 404) ? note_list(request, NOTE) : NULL;
	json_t *all = notes ? json_object() : NULL, *variable;
	size_t i;

	json_array_foreach(given(environment, "variables"), i, variable) {
		const char *name = text_field(variable, "name");

		json_object_set_new(all, name, describe(environment, name, given(notes, name)));
	}
	return all;
}

static json_t *find(struct request *request)
{
	autojson json_t *all = find_all(request);
	const char *name = request->in_path[0];
	json_t *secret = given(all, name) ?: given(all, text_after(name, ID_PREFIX) ?: "");

	if (all && !secret)
		request_refuse(request, 404, "there is no secret %s", name);
	return json_incref(secret);
}

static json_t *set_value(struct request *request, const char *name, json_t *value)
{
	return ask(request, "changeEnvironment", "{ss s{sO?}}", "environment", RULES_ENVIRONMENT,
		   "variables", name, value);
}

/* before is NULL for a new one. */
static void store(struct request *request, const char *name, const json_t *before)
{
	autojson json_t *environment = set_value(request, name, given(request->input, "value")),
			*now = json_from_time(clock_wall_ns());
	autojson json_t *note = json_pack(
		"{sI sO* sO sO}", "currentVersion", number_field(before, "currentVersion") + 1,
		"metadata", given(request->input, "metadata") ?: given(before, "metadata"),
		"createdAt", given(before, "createdAt") ?: now, "updatedAt", now);

	if (environment && note_put(request, NOTE, name, json_incref(note)))
		request_answer(request, before ? 200 : 201, describe(environment, name, note));
}

void e2b_create_secret(struct request *request)
{
	const char *name = text_field(request->input, "name");
	autojson json_t *all = find_all(request);

	if (given(all, name))
		request_refuse(request, 409, "a secret named %s exists already; update it instead",
			       name);
	else if (all &&
		 (json_object_size(all) ||
		  succeeds(ask(request, "createEnvironment", "{ss}", "name", RULES_ENVIRONMENT)) ||
		  request_forgive(request, 409)))
		store(request, name, NULL);
}

void e2b_update_secret(struct request *request)
{
	autojson json_t *secret = find(request);

	if (secret)
		store(request, text_field(secret, "name"), secret);
}

void e2b_describe_secret(struct request *request)
{
	json_t *secret = find(request);

	if (secret)
		request_answer(request, 200, secret);
}

void e2b_list_secrets(struct request *request)
{
	autojson json_t *all = find_all(request), *list = json_array();
	const char *name;
	json_t *secret;

	json_object_foreach(all, name, secret)
		paging_add(list, text_field(secret, "createdAt"), name, json_incref(secret));
	if (all)
		paging_answer(request, list, false);
}

void e2b_delete_secret(struct request *request)
{
	autojson json_t *secret = find(request);
	const char *name = text_field(secret, "name");

	if (secret && succeeds(set_value(request, name, NULL)) &&
	    note_put(request, NOTE, name, NULL))
		request_answer(request, 204, NULL);
}
