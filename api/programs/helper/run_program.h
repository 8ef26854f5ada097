#pragma once

#include "lib/base/error.h"

/* Runs one of the system's programs to its end. */
int run_program(char *const argv[], struct error *err);
