/* A byte stream through vsock to a port on a guest's loopback, or to its sshd. */
#pragma once

#include <event2/bufferevent.h>
#include <stdint.h>

#include "lib/base/error.h"

#define TUNNEL_TO_SSH 0

/* Bytes may be written to it at once. NULL on failure. */
struct bufferevent *tunnel_open(struct event_base *base, const char *id, uint16_t port,
				struct error *err);
/* Takes the agent's answer off the input. Gives 1, 0 if it is not all there, or -1. */
int tunnel_take_answer(struct bufferevent *tunnel, struct error *err);
