#pragma once

#include <jansson.h>

/* What a guest can reach and what the monitor may do, from the tables that the code runs on. */
json_t *describe_surface(void);
