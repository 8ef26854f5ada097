/* Starting and stopping the daemon on this machine, natively or inside the emulated host. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/base/error.h"

struct up_options {
	bool emulate;
	json_t *settings; /* NULL: as last time */
	json_t *once;	  /* those that the state folder does not remember; may be NULL */
};

/* Both return once it is so. They give 1 if they changed anything and 0 if it was so already. */
int local_daemon_start(const char *home, const struct up_options *options, struct error *err);
int local_daemon_stop(const char *home, bool keeps_sandboxes_running, struct error *err);

bool local_daemon_needs_emulation(const char *home);
