/* Whether the workload is doing something that a stop would hold up. */
#pragma once

#include "guest-agent/commands/command.h"

/* It has a connection to another machine, or a command that runs and listens on no TCP port. */
bool activity_is_busy(const struct commands *commands);
uint64_t activity_cpu_ms(const struct workload *workload);
