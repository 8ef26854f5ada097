#pragma once

#include "lib/net/cidr.h"

/* Fails the TCP connections from an address that is gone, which would otherwise hang for minutes.
 */
void stale_sockets_abort(const struct cidr *address);
