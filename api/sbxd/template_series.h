#pragma once

#include "api/model/settings.h"

/* Fills in the host's template_series. Its kit is open. */
void template_series_choose(struct host *host, const struct settings *settings);
