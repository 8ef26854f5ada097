/* Lists, a page at a time, oldest first. */
#pragma once

#include "api/routes/router.h"

struct page {
	uint64_t limit;
	int64_t cursor;
};

/* Gives the row that the statement is at. */
typedef json_t *page_item(struct daemon *daemon, sqlite3_stmt *statement);

struct page page_from_query(struct fields *f);
/* Frees the statement, whose first column is the cursor. If it is NULL, err says why. */
void page_answer(struct request *request, struct page page, const char *name,
		 sqlite3_stmt *statement, page_item *item, struct error *err);
