#include "api/routes/page.h"

#define PAGE_DEFAULT 100
#define PAGE_MAX 1000
/* Of the rows behind one page, whose size is their owner's choice. */
#define PAGE_BYTES_MAX MIB

struct page page_from_query(struct fields *f)
{
	uint64_t limit = fields_number(f, "limit", 1, PAGE_MAX, PAGE_DEFAULT);

	return (struct page){ limit, fields_number(f, "cursor", 0, INT64_MAX, 0) };
}

void page_answer(struct request *request, struct page page, const char *name,
		 sqlite3_stmt *statement, page_item *item, struct error *err)
{
	autojson json_t *items = json_array();
	size_t bytes = 0;
	int found;

	/* One more than asked for shows whether there is another page. */
	while ((found = db_step(statement, err)) > 0 && json_array_size(items) < page.limit &&
	       bytes < PAGE_BYTES_MAX) {
		json_array_append_new(items, item(request->daemon, statement));
		page.cursor = sqlite3_column_int64(statement, 0);
		for (int i = 0; i < sqlite3_column_count(statement); i++)
			bytes += sqlite3_column_bytes(statement, i);
	}
	sqlite3_finalize(statement);
	if (found < 0)
		answer_failure(request->exchange, err);
	else
		answer_json(request->exchange, 200,
			    json_pack("{sO so?}", name, items, "nextCursor",
				      found ? json_sprintf("%lld", (long long)page.cursor) : NULL));
}
