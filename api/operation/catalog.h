/* The operations of api/openapi.yaml and the tools of api/mcp/tools.yaml, as describe.py has them.
 */
#pragma once

#include <jansson.h>

/* Objects, by operationId and by name. They last as long as the program, and nobody changes them.
 */
json_t *catalog_operations(void);
json_t *catalog_tools(void);

/* The operation with the method and the pattern of this route. */
json_t *catalog_find(const char *method, const char *pattern);
