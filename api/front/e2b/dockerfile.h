/* The steps of an E2B template as a Dockerfile. Each upload is in its context, named by its hash.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"

struct dockerfile {
	struct buffer text;
	json_t *hashes;	  /* a set */
	json_t *step_of;  /* for each instruction of the last stage: E2B's step, from 1; or 0 */
	char *user;	  /* so far */
	bool is_provided; /* with the tools that E2B's templates have */
};

/* user is that of an image that is a template already, or NULL. The steps fit their schema. */
int dockerfile_write(struct dockerfile *file, const char *image, const char *user,
		     const json_t *steps, struct error *err);
void dockerfile_free(struct dockerfile *file);
/* A line for sh that runs the command in a login shell, as E2B does. */
char *dockerfile_login_command(const char *command);
