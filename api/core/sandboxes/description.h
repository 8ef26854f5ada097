/* Sandboxes as the API shows them. */
#pragma once

#include "api/core/core.h"

/* row is a struct sandbox_row. */
json_t *sandbox_to_json(void *core, const void *sandbox);
/* The same for one that is looked up. It gives NULL if that has been deleted. */
json_t *sandbox_describe(struct core *core, const char *id, struct error *err);
json_t *sandbox_addresses_to_json(struct core *core, const char *id);

/* For a page of struct listed_sandbox, with the core. It gives the description as a string. */
json_t *sandbox_to_listed_text(void *context, const void *sandbox);
