/* E2B's snapshots. A name can be given again and again there, so ours adds random digits to it. */
#pragma once

#include "api/front/e2b/request.h"

/* Those that have this id or this name, newest first; or NULL. */
json_t *snapshots_named(struct request *request, const char *name);
