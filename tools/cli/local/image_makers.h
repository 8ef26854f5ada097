/* Archives that are made on this machine, for the daemon to import. Each gives a nameless file. */
#pragma once

#include "lib/base/fields.h"

/* request is as "sbx-image pull" takes it. */
int image_pull_here(const json_t *request, bool plain_http, struct error *err);
int image_build_here(const char *recipe, struct error *err);
