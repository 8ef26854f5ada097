/* Finding operations by words. */
#pragma once

#include "api/routes/router.h"

/* The tool's result, for arguments that fit its schema. */
json_t *search_operations(const struct request *request, const json_t *arguments);
