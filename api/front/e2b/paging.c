#include "api/front/e2b/paging.h"

#include <inttypes.h>

#define PAGE_DEFAULT 100

struct placed {
	const char *place;
	json_t *item;
};

void paging_add(json_t *list, const char *time, const char *id, json_t *item)
{
	json_array_append_new(list, json_pack("[s++ o]", time, "_", id, item));
}

bool query_number(struct request *request, const char *name, uint64_t max, uint64_t *number)
{
	const char *text = given_text(request->query, name);

	return !text || text_to_number(text, max, number) ||
	       request_refuse(request, 400, "\"%s\" must be a number of at most %" PRIu64, name,
			      max);
}

static int by_place(const void *a, const void *b)
{
	return strcmp(((const struct placed *)a)->place, ((const struct placed *)b)->place);
}

void paging_answer(struct request *request, json_t *list, bool newest_first)
{
	const char *after = given_text(request->query, "nextToken"), *last = "";
	size_t count = json_array_size(list);
	autofree struct placed *all = xcalloc(count + 1, sizeof(*all));
	autobuffer struct buffer header = { 0 };
	uint64_t limit = 0;

	if (!query_number(request, "limit", INT32_MAX, &limit))
		return;
	for (size_t i = 0; i < count; i++)
		all[i] = (struct placed){ json_string_value(
						  json_array_get(json_array_get(list, i), 0)),
					  json_array_get(json_array_get(list, i), 1) };
	qsort(all, count, sizeof(*all), by_place);

	json_t *page = json_array();

	for (size_t i = 0; i < count && !header.len; i++) {
		const struct placed *each = &all[newest_first ? count - 1 - i : i];

		if (after && (newest_first ? strcmp(each->place, after) >= 0
					   : strcmp(each->place, after) <= 0))
			continue;
		if (json_array_size(page) == (limit ?: PAGE_DEFAULT))
			buffer_printf(&header, "X-Next-Token: %s\r\n", last);
		else
			json_array_append(page, each->item);
		last = each->place;
	}
	request_answer_with(request, 200, buffer_text(&header), page);
}
