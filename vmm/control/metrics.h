/* The counters under Firecracker's names: a line of JSON with what has changed since the last. */
#pragma once

#include "vmm/control/monitor.h"
#include "vmm/control/server.h"

int metrics_put(struct monitor *monitor, struct control_request *request, struct error *err);
int metrics_flush(struct monitor *monitor, struct error *err);
