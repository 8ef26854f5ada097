/*
 * A sandbox's life. Its row is the truth; a struct sandbox exists while it has a monitor or there
 * is work to do. Requests only say what is wanted, and the next step is taken when none is running.
 */
#pragma once

#include "api/sandbox/template.h"

/* Stores the row and starts the sandbox. waiter is told later. A name that is taken is EEXIST. */
int sandbox_create(struct daemon *daemon, struct sandbox_row *row, struct waiter *waiter,
		   struct error *err);
/* Durable and invisible on return; the monitor and the files go in the background. */
int sandbox_delete(struct daemon *daemon, const struct sandbox_row *row, struct error *err);

bool sandbox_is_starting(struct daemon *daemon, const char *id);
/* Only for one that is starting. */
void sandbox_wait(struct daemon *daemon, const char *id, struct waiter *waiter);

/* At the daemon's start: takes up what the last one left, and removes what belongs to nothing. */
int sandboxes_recover(struct daemon *daemon, struct error *err);
/* Once daemon->stopping is set. */
void sandboxes_suspend(struct daemon *daemon);
