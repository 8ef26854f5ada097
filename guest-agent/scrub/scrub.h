/*
 * For a throw-away VM: copies the files of the third drive onto the fourth, but for credentials
 * and histories. Only files are copied, so the copy has none of the source's free blocks or
 * journal. If any that remain hold secrets, it tells of those and copies nothing.
 */
#pragma once

#include "guest-agent/base/worker.h"

worker_task scrub_disk;
/* The same, but it writes a tar archive onto the fourth drive, and leaves credentials in. */
worker_task scrub_archive_disk;
