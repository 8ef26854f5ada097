/* Tells of the changes in a directory, until that is gone or the host hangs up. */
#pragma once

#include "guest-agent/base/worker.h"

worker_task file_watch;
