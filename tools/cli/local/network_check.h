/* What the daemon says of the host's network, put as advice. */
#pragma once

#include "tools/cli/client/client.h"
#include "tools/cli/local/report.h"

void check_network(struct report *report, const struct client *client);
void warn_of_obstacles(const struct client *client);
