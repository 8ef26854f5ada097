/* The VM process's log, in Firecracker's format once PUT /logger has asked for that. */
#pragma once

#include "vmm/control/monitor.h"
#include "vmm/control/server.h"

int logger_put(struct monitor *monitor, struct control_request *request, struct error *err);
/* With the fault_message, if it was refused. */
void logger_note_request(const struct control_request *request, const char *fault);
/* Why the monitor is about to exit. */
void logger_note_failure(const char *text);
