/* Which volumes a new sandbox gets. It has them until it is deleted, as their one writer or a
 * reader. */
#pragma once

#include "api/core/call.h"

/* Turns what the spec has read from a request into its volumes. It answers if it gives false. */
bool volume_choice_resolve(struct call *call, struct sandbox_spec *spec);
/* Makes this its only one. */
void volume_choice_set(struct sandbox_spec *spec, const struct volume_row *volume, const char *path,
		       bool is_read_only);
/* Refuses what would give a volume a writer beside anybody else. */
int volume_choice_admit(struct store *store, const struct sandbox_row *row, bool is_fork,
			struct error *err);
