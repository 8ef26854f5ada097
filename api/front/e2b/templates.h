/*
 * E2B's templates. One is a note with its "tags", each of which has a build: an "id", an "image" of
 * ours, the size of its sandboxes, and when it was made. An image goes with its last tag.
 */
#pragma once

#include "api/front/e2b/request.h"

#define DEFAULT_TAG "default"

/* Options for createSandbox, from the name of a template, of an image or of a snapshot. */
json_t *templates_resolve(struct request *request, const char *reference);
/* Splits NAME:TAG, and checks both. The caller frees the name. *tag is NULL if there is none. */
char *templates_read_name(struct request *request, const char *reference, const char **tag);
/* The tags of a request, which may each start with the template's name, as a new array. */
json_t *templates_read_tags(struct request *request, const char *name, const json_t *tags);
/* Gives these tags to the build, or with NULL removes them. */
bool templates_set_tags(struct request *request, const char *name, const json_t *tags,
			json_t *build);
/* Or NULL. */
json_t *templates_find_build(struct request *request, const char *name, const char *tag_or_id);
