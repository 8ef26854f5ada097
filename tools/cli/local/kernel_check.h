/* What the host's kernel can do, found by trying: a distribution's version number says little. */
#pragma once

#include "tools/cli/local/report.h"

/* For a daemon that runs on this machine itself. */
void check_kernel(struct report *report);
/* For a monitor or an emulated host that is started without root. */
void check_user_namespaces(struct report *report);
