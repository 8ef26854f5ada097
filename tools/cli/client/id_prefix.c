#include "tools/cli/client/id_prefix.h"

#include <fnmatch.h>
#include <pthread.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define ID_DIGITS 16
#define UUID_LEN 36
#define CANDIDATES_SHOWN 10

static const struct list {
	const char *pattern, *field;
	bool has_pages;
	size_t id_len;
} lists[] = {
	{ "sandboxes", "sandboxes", true, ID_DIGITS },
	{ "snapshots", "snapshots", true, ID_DIGITS },
	{ "volumes", "volumes", true, ID_DIGITS },
	{ "environments", "environments", true, ID_DIGITS },
	{ "keys", "keys", true, ID_DIGITS },
	{ "webhooks", "webhooks", true, ID_DIGITS },
	{ "accounts", "accounts", true, ID_DIGITS },
	{ "sign-ins", "signIns", true, ID_DIGITS },
	{ "sandboxes/*/desktop/links", "links", true, ID_DIGITS },
	{ "sandboxes/*/commands", "commands", false, ID_DIGITS },
	{ "sandboxes/*/code/contexts", "contexts", false, UUID_LEN },
};

/* The fields of bodies that hold an id, or an array of them. */
static const struct {
	const char *field, *collection;
} references[] = {
	{ "from", "snapshots" },
	{ "snapshot", "snapshots" },
	{ "environment", "environments" },
	{ "defaultEnvironment", "environments" },
	{ "environments", "environments" },
	{ "sandboxes", "sandboxes" },
};

/* By "COLLECTION/WORD", so that a word means one thing for as long as the program runs. */
static json_t *completed;
static pthread_mutex_t completed_lock = PTHREAD_MUTEX_INITIALIZER;

static const struct list *list_at(const char *collection)
{
	for (const struct list *list = lists; list < lists + ARRAY_SIZE(lists); list++)
		if (fnmatch(list->pattern, collection, FNM_PATHNAME) == 0)
			return list;
	return NULL;
}

/* NULL for a key that may not list. The request itself then says what is wrong, if anything is. */
static json_t *fetch(const struct client *client, const struct list *list, const char *collection)
{
	struct error ignored;

	if (list->has_pages)
		return client_list_field(client, collection, list->field, "", &ignored);

	autofree char *path = xasprintf("/v1/%s", collection);
	autojson json_t *answer = client_ask(client, "GET", path, NULL, &ignored);

	return json_incref(json_object_get(answer, list->field));
}

static char *choose(json_t *items, const char *word, struct error *err)
{
	autobuffer struct buffer candidates = { 0 };
	const char *found = word;
	size_t i, count = 0;
	json_t *item;

	json_array_foreach(items, i, item) {
		const char *id = text_field(item, "id"), *name = text_field(item, "name");

		if (text_equal(name, word))
			return xstrdup(word);
		if (!text_after(id, word) || !text_is_name(id, UUID_LEN, "-"))
			continue;
		found = id;
		if (count++ < CANDIDATES_SHOWN)
			buffer_printf(&candidates, "\n  %s%s%.63s", id, *name ? "  " : "", name);
	}
	if (count <= 1)
		return xstrdup(found);
	error_set(err, 0, "%zu ids start with %s; give more of the one that you mean:%s%s", count,
		  word, candidates.data, count > CANDIDATES_SHOWN ? "\n  ..." : "");
	return NULL;
}

static char *recall(const char *key)
{
	pthread_mutex_lock(&completed_lock);

	const char *known = json_string_value(json_object_get(completed, key));
	char *id = known ? xstrdup(known) : NULL;

	pthread_mutex_unlock(&completed_lock);
	return id;
}

static void remember(const char *key, const char *id)
{
	pthread_mutex_lock(&completed_lock);
	completed = completed ?: json_object();
	json_object_set_new(completed, key, json_string(id));
	pthread_mutex_unlock(&completed_lock);
}

char *id_prefix_complete(const struct client *client, const char *collection, const char *word,
			 struct error *err)
{
	const struct list *list = list_at(collection);
	size_t digits = strspn(word, "0123456789abcdef-");

	if (!list || !digits || word[digits] || digits >= list->id_len)
		return xstrdup(word);

	autofree char *key = xasprintf("%s/%s", collection, word);
	char *id = recall(key);

	if (id)
		return id;

	autojson json_t *items = fetch(client, list, collection);

	if ((id = choose(items, word, err)))
		remember(key, id);
	return id;
}

/* value is a string, an array of them, or anything else, which is left alone. */
static int complete_value(const struct client *client, const char *collection, json_t *value,
			  struct error *err)
{
	for (size_t i = 0; i < json_array_size(value); i++)
		if (complete_value(client, collection, json_array_get(value, i), err) < 0)
			return -1;
	if (!json_is_string(value))
		return 0;

	autofree char *id = id_prefix_complete(client, collection, json_string_value(value), err);

	return id ? json_string_set(value, id) : -1;
}

static int complete_fields(const struct client *client, json_t *body, struct error *err)
{
	json_t *volume;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(references); i++)
		if (complete_value(client, references[i].collection,
				   json_object_get(body, references[i].field), err) < 0)
			return -1;
	json_array_foreach(json_object_get(body, "volumes"), i, volume)
		if (complete_value(client, "volumes", json_object_get(volume, "name"), err) < 0)
			return -1;
	return 0;
}

/* route is what follows "/v1/". Each of its words may be an id in the list that the rest names. */
static char *complete_route(const struct client *client, const char *route, struct error *err)
{
	const char *query = strchrnul(route, '?');
	autofree char *words = xstrndup(route, query - route);
	autobuffer struct buffer done = { 0 };

	for (char *rest = words, *word; (word = strsep(&rest, "/"));) {
		autofree char *whole = id_prefix_complete(client, buffer_text(&done), word, err);

		if (!whole)
			return NULL;
		buffer_printf(&done, "%s%s", word == words ? "" : "/", whole);
	}
	return xasprintf("%s%s", buffer_text(&done), query);
}

char *id_prefix_complete_call(const struct client *client, const struct call *call,
			      struct error *err)
{
	const char *typed = text_after(call->path, "/v1/");

	if (!typed)
		return xstrdup(call->path);

	autofree char *route = complete_route(client, typed, err);

	if (!route)
		return NULL;

	autofree char *contexts = xasprintf("%s/contexts", route);
	/* A volume is cloned "from" a volume, and a sandbox from a snapshot. */
	bool failed =
		text_equal(route, "volumes")
			? complete_value(client, route, json_object_get(call->body, "from"), err)
			: complete_fields(client, call->body, err) ||
				  complete_fields(client, json_object_get(call->body, "sandbox"),
						  err) ||
				  complete_value(client, contexts,
						 json_object_get(call->body, "context"), err);

	return failed ? NULL : xasprintf("/v1/%s", route);
}
