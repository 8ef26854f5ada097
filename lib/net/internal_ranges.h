#pragma once

#include "lib/net/cidr_list.h"

/* The addresses that are internal on every host. */
struct cidr_list internal_ranges(void);
