/* Lists, a page at a time. */
#pragma once

#include "api/core/call.h"
#include "api/store/store.h"

/* By the input's "limit" and "cursor". to_json gets the core and a row, and may be NULL. */
struct page page_of(struct call *call, json_t *(*to_json)(void *core, const void *row));
/* Answers with it under this name, or for a result below 0 with the failure. */
void page_give(struct call *call, const char *name, struct page *page, int result,
	       const struct error *err);

/* The same for items that are strings of JSON. */
void page_give_texts(struct call *call, const char *name, struct page *page, int result,
		     const struct error *err);
