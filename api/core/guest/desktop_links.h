/* For the desktop's page, whose calls have a link's "secret" and have not been admitted. */
#pragma once

#include "api/core/call.h"

/* A browser hides why a WebSocket failed, so the page asks this first. */
void op_open_desktop(struct call *call);
/* Joins the client to the VNC server on the guest's loopback. */
void op_stream_desktop(struct call *call);
