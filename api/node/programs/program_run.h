#pragma once

#include "api/node/node.h"

/* Does not wait. Gives the pid, and in output the reading end of its standard output. */
pid_t program_spawn(const struct program_run *run, int *output, struct error *err);
