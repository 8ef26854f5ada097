/* What a browser makes of the request that a page asks for, by the Fetch standard. */
#pragma once

#include "lib/base/fields.h"

struct page_request {
	char *origin, *method;
	char *unsafe_headers; /* their names in lower case, sorted, with commas between */
	bool has_credentials;
};

/* From the input of the inspection. */
struct page_request page_request_read(const json_t *input);
void page_request_free(struct page_request *request);

#define autopagerequest __attribute__((cleanup(page_request_free)))

bool method_is_forbidden(const char *method);
bool method_is_safelisted(const char *method);
/* As browsers write it, for the caller to free. What is no URL of http or https stays as it is. */
char *origin_of(const char *url);
