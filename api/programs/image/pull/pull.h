/* From a registry to a tar archive of an OCI layout that holds one platform's image. */
#pragma once

#include "api/programs/image/base/options.h"
#include "api/programs/image/base/report.h"

/* request has the reference and any credentials. Gives the result's description, or NULL. */
json_t *pull(json_t *request, int result_fd, const struct options *options, struct report *report,
	     struct error *err);
