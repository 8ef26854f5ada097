#pragma once

#include "api/core/operation.h"

/* Its one route, which takes any key. Each tool then makes a call of its own with that. */
extern struct operation mcp_operations[];
