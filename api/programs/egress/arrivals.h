/*
 * Connections, until it is known whose they are. That follows from the address that they come from,
 * which the host's firewall lets no guest forge. Where they were going is the firewall's word too.
 */
#pragma once

#include "api/programs/egress/tenant.h"

void arrivals_listen(int fd);
/* Starts the connections that have waited for it. */
void arrivals_admit(struct tenant *tenant);
/* Ends all from these addresses that have not started, so that no later sandbox inherits them. */
void arrivals_turn_away(const struct cidr addresses[2]);
