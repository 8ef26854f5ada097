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

void page_give_texts(struct call *call, const char *name, struct page *page, int result,
		     const struct error *err)
{
	autojson json_t *items = page->items;
	struct buffer text = { 0 };
	json_t *item;
	size_t i;

	if (result < 0) {
		call_fail(call, err);
		return;
	}
	buffer_printf(&text, "{\"%s\":[", name);
	json_array_foreach(items, i, item) {
		buffer_append(&text, ",", i > 0);
		buffer_append(&text, json_string_value(item), json_string_length(item));
	}
	if (page->has_more)
		buffer_printf(&text, "],\"nextCursor\":\"%" PRId64 "\"}\n", page->cursor);
	else
		buffer_printf(&text, "],\"nextCursor\":null}\n");
	call_give_text(call, 0, &text);
}
