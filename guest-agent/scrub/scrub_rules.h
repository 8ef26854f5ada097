/* What a shared copy must not have (docs/guides/sharing.md). Paths are absolute in the image. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

/* Appends what is to stand for a line, with its newline. It may change the line. */
typedef void scrub_edit(char *line, struct buffer *out);

bool scrub_rules_leave_out(const char *path);
/* Visits what would be left out below a link such as ~/.config, until one does not give 0. */
int scrub_rules_visit_below(const char *link, int (*visit)(const char *path));
/* NULL for a file that is copied as it is. */
scrub_edit *scrub_rules_editor(const char *path);
