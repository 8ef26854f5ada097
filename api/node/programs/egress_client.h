/*
 * The daemon's side of sbx-egress. The program starts when a guest is first led to it, and while it
 * is down its sockets do not listen, so that connections are refused.
 */
#pragma once

#include "api/node/parts.h"

/* Takes its sockets out of those that sbx-net has given. */
void egress_client_init(struct egress_client *client, struct fd_list *sockets);
/* From any thread, once the machine has no TAP and before another can get its addresses. */
void egress_client_forget(const struct machine *machine);
