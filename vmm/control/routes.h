/* The control socket's routes, in the VM process. docs/reference/monitor.md describes them. */
#pragma once

#include "vmm/control/server.h"

/* context is a struct monitor. */
server_handler routes_handle;
json_t *routes_describe(void);
