#pragma once

#include "lib/net/cidr.h"

/* Forgets the tracked connections that start or end at a chosen address. -1 with errno. */
int conntrack_purge(bool (*is_chosen)(void *context, const struct cidr *address), void *context);
