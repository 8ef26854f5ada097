/* The names in a sandbox's folders, as E2B's service for files has them. */
#pragma once

#include <jansson.h>

#include "api/front/e2b/request.h"

/* The extra field by which the agent does as E2B's clients expect. */
json_t *entries_as_e2b(void);
/* An operation's input, with the request's sandbox and user. Takes user over, which may be NULL. */
json_t *entries_place(const struct request *request, const char *path, json_t *user);
json_int_t entries_mode(const json_t *entry);
json_t *entries_to_json(const json_t *entry);
/* Those of a tree, to that depth. */
json_t *entries_below(struct request *request, const char *operation, json_t *input, uint64_t depth,
		      json_t *(*to_json)(const json_t *entry));
