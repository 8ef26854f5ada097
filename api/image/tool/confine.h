/* Leaves this process nothing but its open descriptors, memory and a bounded amount of CPU time. */
#pragma once

#include "api/image/tool/options.h"
#include "lib/error.h"

int confine(const struct options *options, struct error *err);
