/* Reading the balloon. Each gives NULL and an error if there is nothing to read. */
#pragma once

#include "vmm/control/monitor.h"

json_t *balloon_get_config(struct monitor *monitor, struct error *err);
json_t *balloon_get_statistics(struct monitor *monitor, struct error *err);
