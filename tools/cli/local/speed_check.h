#pragma once

#include "tools/cli/local/report.h"

/* Notes the host's settings that slow a start, with what a change would cost. */
void check_speed(struct report *report);
