/* Carrying out the build of an E2B template, on our builder. */
#pragma once

#include <jansson.h>

#include "api/front/e2b/request.h"
#include "lib/base/buffer.h"

struct template_build {
	LIST_ENTRY(template_build) link;
	int64_t account;
	char *name;
	json_t *tags;
	json_t *record; /* as templates.h has a build */
	uint64_t free_disk_mib;
	const char *status;
	json_t *log; /* of E2B's entries */
	size_t log_bytes;
	struct buffer unfinished_line;
	unsigned step; /* that has begun last; 0 is the base */
	bool has_image;
	json_t *reason;
	struct event *timer; /* for forgetting it */
};

/* In the background, with the steps as the request's input. */
bool build_run(struct request *request, struct template_build *build);
