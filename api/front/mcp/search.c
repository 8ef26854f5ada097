#include "api/front/mcp/search.h"

#include "api/core/tool_call.h"

#define LIMIT_DEFAULT 3
#define WORDS_MAX 16
#define SEPARATORS " \t\r\n,.;:?!\"'`/()_-"

struct match {
	json_t *operation;
	unsigned score, place;
};

static bool is_callable(const struct call *call, const json_t *operation)
{
	const struct operation *row = operation_named(text_field(operation, "operationId"));

	return code_may_call(call->core, row) && call_would_be_admitted(&call->caller, row);
}

static bool names_field(const json_t *schema, const char *word)
{
	json_t *properties = json_object_get(schema, "properties"), *unused;
	const char *name;

	json_object_foreach(properties, name, unused)
		if (strcasestr(name, word))
			return true;
	return false;
}

static unsigned score_word(const json_t *operation, const char *word)
{
	const char *id = text_field(operation, "operationId");

	return 20 * (strcasecmp(id, word) == 0) + 4 * !!strcasestr(id, word) +
	       4 * !!strcasestr(text_field(operation, "summary"), word) +
	       2 * !!strcasestr(text_field(operation, "path"), word) +
	       !!strcasestr(text_field(operation, "description"), word) +
	       (names_field(json_object_get(operation, "input"), word) ||
		names_field(json_object_get(operation, "output"), word));
}

static unsigned score(const json_t *operation, const char *query)
{
	autofree char *copy = xstrdup(query);
	unsigned total = 0, words = 0;

	for (char *rest, *word = strtok_r(copy, SEPARATORS, &rest); word && words++ < WORDS_MAX;
	     word = strtok_r(NULL, SEPARATORS, &rest)) {
		size_t len = strlen(word);
		unsigned points = len > 2 ? score_word(operation, word) : 0;

		/* A plural finds the singular. */
		if (!points && len > 3 && word[len - 1] == 's') {
			word[len - 1] = '\0';
			points = score_word(operation, word);
		}
		total += points;
	}
	return total;
}

static int compare_matches(const void *one, const void *other)
{
	const struct match *a = one, *b = other;

	return (int)b->score - (int)a->score ?: (int)a->place - (int)b->place;
}

static json_t *list_callable(const struct call *call)
{
	json_t *listed = json_array(), *operation;
	const char *id;

	json_object_foreach(catalog_operations(), id, operation)
		if (is_callable(call, operation))
			json_array_append_new(
				listed,
				json_pick(operation,
					  (const char *const[]){ "operationId", "summary", NULL }));
	return json_pack("{so sb}", "operations", listed, "truncated", false);
}

json_t *search_operations(const struct call *call, const json_t *arguments)
{
	static const char *const shown[] = { "operationId", "summary", "description", "method",
					     "path",	    "input",   "output",      NULL };
	const char *query = text_field(arguments, "query"), *id;
	unsigned count = 0, limit = number_field(arguments, "limit") ?: LIMIT_DEFAULT;
	autofree struct match *matches =
		xcalloc(json_object_size(catalog_operations()), sizeof(*matches));
	json_t *operation;

	if (!query[strspn(query, SEPARATORS)])
		return list_callable(call);
	json_object_foreach(catalog_operations(), id, operation) {
		matches[count] = (struct match){ operation, score(operation, query), count };
		count += matches[count].score > 0;
	}
	qsort(matches, count, sizeof(*matches), compare_matches);

	json_t *found = json_array();

	for (unsigned i = 0; i < MIN(count, limit); i++) {
		json_t *described = json_pick(matches[i].operation, shown);

		json_object_set_new(described, "callable",
				    json_boolean(is_callable(call, matches[i].operation)));
		json_array_append_new(found, described);
	}
	return json_pack("{so sb}", "operations", found, "truncated", count > limit);
}
