#pragma once

#include "guest-agent/base/worker.h"

/*
 * PRELOAD: reads those parts of the root's files that lie in the given ranges of its disk, so that
 * every copy of this guest finds them in the page cache. It changes nothing on the disk.
 */
worker_task learnt_files_preload;
