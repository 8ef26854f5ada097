#include "lib/proto/cpu_baseline.h"

#include <stddef.h>

const char *const cpu_baseline_names[] = { "host", "x86-64-v2", "x86-64-v3", "x86-64-v4", NULL };
