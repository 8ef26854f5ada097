/* Root's part in joining a cluster. It is in the data folder, and comes before the daemon. */
#pragma once

#include "api/sbxd/daemon.h"

/* Settles the two URLs, from the settings or the state folder's files, and listens for other nodes.
 */
int cluster_setup_prepare(struct daemon_setup *setup, int home_fd, struct error *err);
/* With the machine's own key read. That and its certificate authorities become the cluster's. */
int cluster_setup_join(struct daemon_setup *setup, struct error *err);
