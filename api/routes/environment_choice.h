/* Which environment a new sandbox gets. */
#pragma once

#include "api/routes/router.h"

struct environment_choice {
	const char *name; /* or NULL */
	bool no_env, undoes_no_env;
};

enum origin {
	FROM_IMAGE,
	FROM_ORIGINAL,
	FROM_SHARE, /* a stranger's disk, which gets only an environment that is named */
};

/* The fields "environment" and "noEnv". */
struct environment_choice environment_choice_read(struct fields *f);
/* spec is new, or else its original's. It answers if it gives false. */
bool environment_choice_apply(struct request *request, struct environment_choice choice,
			      enum origin origin, struct sandbox_spec *spec);
