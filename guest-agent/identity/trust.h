/* Makes the guest's programs trust the CA that a start message names. */
#pragma once

#include "lib/proto/wire.h"

/* Adds it to the image's store, and ENV fields to defaults for the programs that have their own. */
void trust_apply(const struct wire_frame *start, struct buffer *defaults);
