/* What launch.c does for the node's own machines. These are for jobs. */
#pragma once

#include "api/node/node.h"

/* Makes the machine's folder, with a disk that holds its image. */
int launch_prepare_disk(const struct machine *machine, struct error *err);
/* As launch_from_template, from a template's folder. */
int launch_copy_of(struct machine *machine, const struct sandbox_row *row, int source,
		   struct error *err);
