#include "api/programs/egress/parse/header_list.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/alloc.h"

bool header_is(const struct header *header, const char *name)
{
	return (*header->name | ' ') == (*name | ' ') && strcasecmp(header->name, name) == 0;
}

static void append(struct header_list *list, char *name, char *value)
{
	if (list->count == list->capacity) {
		list->capacity = MAX(2 * list->capacity, 16);
		list->all = xrealloc(list->all, list->capacity * sizeof(*list->all));
	}
	list->all[list->count++] = (struct header){ name, value, false };
}

void headers_add(struct header_list *list, const char *name, size_t name_len, const char *value,
		 size_t value_len)
{
	list->bytes += name_len + value_len;
	list->is_too_large |= list->bytes > HEADERS_BYTES_MAX || list->count == HEADERS_MAX;
	if (!list->is_too_large)
		append(list, xstrndup(name, name_len), xstrndup(value, value_len));
}

void headers_set(struct header_list *list, const char *name, const char *value)
{
	headers_remove(list, name);
	append(list, xstrdup(name), xstrdup(value));
}

void headers_remove(struct header_list *list, const char *name)
{
	unsigned kept = 0;

	for_each_header(each, list) {
		if (!header_is(each, name)) {
			list->all[kept++] = *each;
			continue;
		}
		free(each->name);
		free(each->value);
	}
	list->count = kept;
}

const char *headers_get(const struct header_list *list, const char *name)
{
	for_each_header(each, list)
		if (header_is(each, name))
			return each->value;
	return NULL;
}

unsigned headers_count(const struct header_list *list, const char *name)
{
	unsigned count = 0;

	for_each_header(each, list)
		count += header_is(each, name);
	return count;
}

void headers_free(struct header_list *list)
{
	for_each_header(each, list) {
		free(each->name);
		free(each->value);
	}
	free(list->all);
	*list = (struct header_list){ 0 };
}
