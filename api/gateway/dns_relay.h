/* The sandboxes' DNS server. It knows each by its address, which the firewall lets none forge. */
#pragma once

#include "api/core/core.h"
#include "lib/base/unixsock.h"

/* On the sockets that node_open gives. */
void dns_relay_start(struct core *core, const struct fd_list *sockets);
