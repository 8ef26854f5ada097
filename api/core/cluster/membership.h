/* This node's place in its cluster: it reports itself, learns of the others, and finds the lost. */
#pragma once

#include "api/core/core.h"

/* In place of core_start. That follows as soon as the database answers. It keeps the hash. */
void membership_start(struct core *core, const uint8_t owner_key_hash[SECRET_HASH_SIZE]);
/* Its name, address and version. */
struct member membership_describe(const struct settings *settings, const struct store *store);
/* Brings this node's own entry among the members up to date. */
void membership_weigh_self(struct core *core);
int membership_refresh(struct core *core, struct error *err);
