/* A request that switches to plain bytes. */
#pragma once

#include "tools/cli/client/client.h"

/* Carries them to and from a non-blocking socket, until both directions have ended. */
int stream_join(const struct client *client, const char *path, int fd, struct error *err);
