/* Settings for those who study a VM. They belong to one monitor, and are in no snapshot. */
#pragma once

#include "vmm/control/server.h"
#include "vmm/monitor.h"

int instruments_put_trace(struct monitor *monitor, struct control_request *request,
			  struct error *err);
int instruments_put_affinity(struct monitor *monitor, struct control_request *request,
			     struct error *err);
