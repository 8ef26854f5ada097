/* One HTTP request, and the head of its answer. No body is read, and no redirect is followed. */
#pragma once

#include "api/programs/inspect/web/site.h"
#include "lib/base/buffer.h"

/* As in the Fetch standard. */
#define REDIRECTS_MAX 20
#define TOO_MANY_REDIRECTS \
	"there are more than " STRINGIFY(REDIRECTS_MAX) " redirects, where browsers give up"

struct head {
	long status;
	json_t *headers; /* by names in lower case; values of one name are joined with ", " */
	size_t len;
	bool is_complete;
};

/*
 * method is GET, HEAD or OPTIONS. lines are whole headers and end with NULL. It concludes the
 * report if it gives false, as it does for a site that is too busy to show its usual answer.
 */
bool head_fetch(struct site *site, const char *method, const char *const lines[],
		struct head *head);
void head_free(struct head *head);

#define autohead __attribute__((cleanup(head_free)))

bool head_is_redirect(const struct head *head);
/* Where it leads, for the caller to free; or NULL. The site is of no use afterwards. */
char *head_location(struct site *site, const struct head *head);

/* The header with a private hosted port's token, for the caller to free; or NULL. */
char *head_token_line(const struct site *site);
/* From the input: GET unless that says HEAD. */
const char *head_method(const struct inspection *inspection);
