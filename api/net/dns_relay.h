/* The sandboxes' DNS server. It knows each by its address, which the firewall lets none forge. */
#pragma once

#include "api/daemon.h"

/* On the sockets that sbx-net has for it. That also gives the node's facts and closed ranges. */
int dns_relay_start(struct daemon *daemon, struct error *err);
