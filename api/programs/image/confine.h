/* Leaves this process nothing but its open descriptors, memory and a bounded amount of CPU time. */
#pragma once

#include "api/programs/image/base/options.h"
#include "lib/base/error.h"

int confine(const struct options *options, struct error *err);
