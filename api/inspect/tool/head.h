/* One HTTP request, and the head of its answer. No body is read, and no redirect is followed. */
#pragma once

#include "api/inspect/tool/site.h"
#include "lib/buffer.h"

struct head {
	long status;
	json_t *headers; /* by names in lower case; values of one name are joined with ", " */
	size_t len;
	bool is_complete;
};

/*
 * method is GET, HEAD or OPTIONS. lines are whole headers and end with NULL. It concludes the
 * report if it gives false.
 */
bool head_fetch(struct site *site, const char *method, const char *const lines[],
		struct head *head);
void head_free(struct head *head);

#define autohead __attribute__((cleanup(head_free)))

/* The header with a private hosted port's token, for the caller to free; or NULL. */
char *head_token_line(const struct site *site);
/* From the input: GET unless that says HEAD. */
const char *head_method(const struct inspection *inspection);
