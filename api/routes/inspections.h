/* Inspections. All but that of the caller are made by sbx-inspect, a process for each. */
#pragma once

#include "api/daemon.h"

/* Those in progress end with "probe_failed". */
void inspections_cancel(struct daemon *daemon);
