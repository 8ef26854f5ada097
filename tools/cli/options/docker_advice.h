/* What to use in place of those of Docker's words that would mean something else here. */
#pragma once

#include <stdint.h>

/* Both give NULL if there is nothing to say. command may have a verb, as in "image prune". */
const char *docker_advice_on_command(const char *command);
/* flag is like "-p" or "--publish", and groups are those of the command that was given it. */
const char *docker_advice_on_option(const char *flag, uint64_t groups);
