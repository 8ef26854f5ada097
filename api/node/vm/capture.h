/* Saving a guest that has a monitor. These block: run them in jobs. */
#pragma once

#include "api/node/node.h"

/* Pauses the guest, and saves its memory beside its disk. After a failure nothing is saved. */
int capture_in_place(const struct machine *machine, struct error *err);
/* Saves it into an empty folder. Whatever happens, it is left paused or running as it was. */
int capture_copy(const struct machine *machine, bool is_paused, enum capture_kind kind, int folder,
		 struct error *err);
