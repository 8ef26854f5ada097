/*
 * Brings sandboxes, snapshots and images into line with what their accounts and environments ask
 * for. It goes by the database alone, so it finishes after a crash what was begun before.
 */
#pragma once

#include "api/core/core.h"

/* The chore. It makes more rounds until nothing is left to do. */
void janitor_make_round(struct core *core);
bool janitor_has_work(const struct core *core);

/* For an image that has no row. Sandboxes that were made from it have disks of their own. */
void image_remove_files(struct core *core, const char *id);
int image_remove(struct core *core, const char *id, struct error *err);
int volume_remove(struct core *core, const char *id, struct error *err);
