/* The whole guest's use of CPU, memory, disk and network, as its kernel counts them. */
#pragma once

#include "guest-agent/base/worker.h"

worker_task metrics_report;

/* The number that is word number index, from 0, of text. 0 if there is none. */
uint64_t metrics_column(const char *text, unsigned index);
uint64_t metrics_ticks_to_ms(uint64_t ticks);
