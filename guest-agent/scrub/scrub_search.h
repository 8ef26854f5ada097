/* Goes through all that a share would have, and tells the host of each file with a secret. */
#pragma once

#include "guest-agent/base/worker.h"

/* With the image as the root. It takes the host's telltales. Gives how many it found, or -1. */
int scrub_search(struct worker *worker, struct error *err);
