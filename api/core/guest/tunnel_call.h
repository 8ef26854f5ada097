/* Joins a call's client to a port on a sandbox's loopback. */
#pragma once

#include "api/core/call.h"

/* The sandbox takes at most this many calls of the operation. It is woken if it is asleep. */
void tunnel_call_start(struct call *call, uint16_t port, unsigned most);
