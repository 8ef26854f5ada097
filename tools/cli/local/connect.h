#pragma once

#include "tools/cli/client/client.h"

/* Finds the daemon, and starts the local one if it is not running. */
int client_connect(struct client *client, struct error *err);
/* The same, for a route that takes none. */
int client_connect_without_key(struct client *client, struct error *err);
/* Whether those two would use anything but the local daemon. */
bool client_goes_elsewhere(void);
