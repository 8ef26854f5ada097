/* The node's own certificate authorities. */
#pragma once

#include "api/model/settings.h"
#include "api/programs/helper/tls_files.h"

/*
 * The one for when the operator brings no certificate, which can sign only for one domain. This
 * makes what is missing or about to expire, and puts the CA's certificate in the state folder.
 */
int local_ca_provide(const char *domain, int home_fd, struct tls_files *files, struct error *err);
/* The one that only guests trust. This makes it if need be, and reads all that host has in PEM. */
int egress_ca_provide(const struct settings *settings, struct host *host, struct error *err);
/* For a cluster, whose nodes share both: makes them if need be, and gives their texts by path. */
json_t *local_ca_list_files(const struct settings *settings);
