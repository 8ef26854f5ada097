#pragma once

#include "api/core/core.h"
#include "api/http/server.h"

/* What only our own pages ask for, which is no part of the API. False if this is none of it. */
bool pages_serve(struct core *core, struct exchange *exchange);
