/* Sandboxes as the API reads and shows them. */
#pragma once

#include "api/daemon.h"
#include "api/store/sandbox_rows.h"
#include "lib/fields.h"

/* body may be NULL. On success, row has what a client chooses and must be freed. */
int sandbox_from_json(json_t *body, int64_t account, struct sandbox_row *row, struct error *err);
json_t *sandbox_to_json(struct daemon *daemon, const struct sandbox_row *row);

/* The "env" field: NULL, or an object of strings that belongs to the body. */
json_t *fields_env(struct fields *f);
