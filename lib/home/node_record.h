/*
 * network.json, which is what the state folder knows of the daemon's last start. It has "given",
 * the options by the names of sbxd's flags; "chosen", those with the ports that were picked; and
 * "file", the config file's path and restrictions.
 */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

/* One with nothing in it if the folder has none. A damaged one is an error. */
json_t *node_record_load(const char *home, struct error *err);
/* Synced. */
int node_record_store(int home_fd, const json_t *record, struct error *err);
