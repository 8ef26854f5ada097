/*
 * What is made ahead of a request, while no sandbox is being created: a few jailed monitors that
 * have no guest, and with --pool, started sandboxes of the kinds that were asked for lately. None
 * has a row or has had a user, so a restart removes them as it does any orphan.
 */
#pragma once

#include "api/core/core.h"
#include "api/node/node.h"

void spares_start(struct core *core);
/* For a new row. If there is one that suits it, the row gets its id and identity. */
struct preparation spares_take(struct core *core, struct sandbox_row *row);
/* For one that was taken and has not been used. */
void spares_discard(struct core *core, const char *id, struct preparation *preparation);
/* Once a sandbox is up: what it took is replaced, and the pool learns of its kind. */
void spares_replenish(struct core *core, const struct sandbox_row *row);
void spares_forget_image(struct core *core, const char *image_id);
void spares_forget_account(struct core *core, int64_t account);
/* Once the daemon stops, that is all of them. */
void spares_discard_unwanted(struct core *core);
/* Those that are ready: started sandboxes, or else bare monitors. */
unsigned spares_count(bool are_started);
