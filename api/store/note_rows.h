/* What a front keeps beside the API's own things: a JSON object under a kind and a name. */
#pragma once

#include "api/store/store.h"

struct note_name {
	int64_t account;
	const char *kind, *name;
};

/* NULL if there is none. */
json_t *note_rows_get(struct store *store, struct note_name name);
/* It goes with its sandbox, if it has one. With no body, it is removed. */
int note_rows_put(struct store *store, struct note_name name, const char *sandbox_id,
		  const json_t *body, struct error *err);
/* The latest 10,000 of an account, or with 0 of all, by their names and oldest first. */
json_t *note_rows_list(struct store *store, int64_t account, const char *kind, struct error *err);
