/* libnftables. Each call is one transaction. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

/* Gives what it printed, until the next call; or NULL. A listing has handles, and no set's
 * elements. */
const char *nft_run(const char *commands, struct error *err);

/* Drops what earlier commands have defined, which cannot be defined again. */
void nft_forget(void);
