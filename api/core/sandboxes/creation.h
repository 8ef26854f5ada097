#pragma once

#include "api/core/call.h"

/* Applies the quotas, and is then as sandboxes_create. It answers if it gives false. */
bool creation_start(struct call *call, struct sandbox_row *rows, unsigned count,
		    const struct sandbox_row *parent, struct waiter *waiter);
