/* What the owner of a share has named, to be left out or kept. Paths are absolute in the image. */
#pragma once

#include "lib/proto/wire.h"

/* With the image as the root. A path that could take no effect is refused, with the code 0. */
int scrub_choices_read(const struct wire_frame *request, struct error *err);
/* By choice, or for a share by the rules. A walk skips all that is below such a path. */
bool scrub_choices_leave_out(const char *path);
bool scrub_choices_keep(const char *path);
