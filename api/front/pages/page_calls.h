#pragma once

#include "api/core/core.h"
#include "api/http/server.h"

/* The operations that a page asks for with a link's secret. False if this is none of them. */
bool page_calls_serve(struct core *core, struct exchange *exchange);
