#include "api/programs/inspect/web/lists.h"

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

bool list_has(const char *list, const char *wanted, int (*compare)(const char *, const char *))
{
	autofree char *copy = xstrdup(list);

	for (char *rest = copy, *item; (item = strsep(&rest, ","));)
		if (compare(text_trimmed(item), wanted) == 0)
			return true;
	return false;
}

bool list_is_of_tokens(const char *list)
{
	autofree char *copy = xstrdup(list);

	for (char *rest = copy, *item; (item = strsep(&rest, ","));)
		if (*(item = text_trimmed(item)) && !text_is_name(item, SIZE_MAX, TOKEN_SIGNS))
			return false;
	return true;
}
