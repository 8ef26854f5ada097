/*
 * The API as a sandbox reaches it from inside. Its monitor asks for a connection, and gets one to a
 * server that is this sandbox's alone. That, and not the token, says which sandbox is calling.
 */
#pragma once

#include "api/core/core.h"

/* Takes dial_fd over, the other end of the monitor's vsock-dialer. */
struct inside *inside_open(struct core *core, const struct sandbox_row *row, int dial_fd);
/* Its requests end later, from the loop. */
void inside_close(struct inside *inside);
