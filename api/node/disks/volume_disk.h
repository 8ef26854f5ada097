/*
 * A volume's folder. Whoever has its disk open holds a lock on that, which passes to a monitor with
 * the descriptor and ends with it. So there are never two writers, whatever becomes of a daemon.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "lib/base/error.h"

/* It waits a while for those who have it, unless it is told to give up. That flag may be NULL. */
int volume_disk_open(int folder, bool is_written, const atomic_bool *gives_up, struct error *err);
/* Then its journal may need a replay, which no reader can do. */
bool volume_disk_is_dirty(int folder);
