/* Finding operations by words. */
#pragma once

#include "api/core/call.h"

/* The tool's result, for arguments that fit its schema. */
json_t *search_operations(const struct call *call, const json_t *arguments);
