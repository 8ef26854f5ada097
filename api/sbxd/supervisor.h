/* The root helper's main loop: it starts the daemon, serves it, and restarts it after a crash. */
#pragma once

#include "api/sbxd/daemon.h"

/* Returns once the daemon has stopped of its own accord. */
int supervisor_run(const struct daemon_setup *setup, struct error *err);
