#include "api/core/listing.h"

#include <inttypes.h>

#define LIMIT_DEFAULT 100

struct page page_of(struct call *call, json_t *(*to_json)(void *core, const void *row))
{
	return (struct page){ number_or(call->input, "limit", LIMIT_DEFAULT),
			      strtoll(text_field(call->input, "cursor"), NULL, 10), to_json,
			      call->core, .items = json_array() };
}

void page_give(struct call *call, const char *name, struct page *page, int result,
	       const struct error *err)
{
	if (result < 0) {
		json_decref(page->items);
		call_fail(call, err);
		return;
	}
	call_give(call, json_pack("{so so?}", name, page->items, "nextCursor",
				  page->has_more ? json_sprintf("%" PRId64, page->cursor) : NULL));
}
