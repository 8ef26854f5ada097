/* An image's name as people type it: [HOST[:PORT]/]REPOSITORY[:TAG][@DIGEST]. */
#pragma once

#include "api/programs/image/base/digest.h"

#define REFERENCE_NAME_MAX 255
#define REFERENCE_TAG_MAX 128

struct reference {
	char host[REFERENCE_NAME_MAX + 1]; /* to connect to, with any port */
	char repository[REFERENCE_NAME_MAX + sizeof("library/")];
	char tag[REFERENCE_TAG_MAX + 1];
	struct digest digest; /* overrides the tag, unless it is empty */
	bool is_default_registry;
};

int reference_parse(const char *text, struct reference *reference, struct error *err);
/* In full, for the caller to free. */
char *reference_format(const struct reference *reference);
