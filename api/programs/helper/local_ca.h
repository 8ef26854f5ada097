/* A CA of the node's own, for when the operator brings no certificate. It can sign only for one
 * domain. */
#pragma once

#include "api/programs/helper/tls_files.h"

/* Makes what is missing or about to expire, and puts the CA's certificate in the state folder. */
int local_ca_provide(const char *domain, int home_fd, struct tls_files *files, struct error *err);
