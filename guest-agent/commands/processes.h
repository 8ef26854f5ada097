/* The guest's processes, from /proc. The kernel's own threads are left out. */
#pragma once

#include "guest-agent/base/worker.h"

worker_task processes_report;
