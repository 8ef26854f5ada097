/* Which environment a new sandbox gets. */
#pragma once

#include "api/core/call.h"

enum origin {
	FROM_IMAGE,
	FROM_ORIGINAL,
	FROM_SHARE, /* a stranger's disk, which gets only an environment that is named */
};

/* By "environment" and "noEnv". spec is new, or else its original's. It answers if it gives false.
 */
bool environment_choice_apply(struct call *call, const json_t *options, enum origin origin,
			      struct sandbox_spec *spec);
