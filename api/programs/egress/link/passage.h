/* Bytes that pass from one socket to another untouched, and mostly uncopied. */
#pragma once

#include "api/programs/egress/link/leg.h"
#include "lib/base/error.h"

int passage_init(struct error *err);
/* Moves some, adds them to count, and passes an end on. False if there was nothing to do. */
bool passage_move(struct leg *from, struct leg *to, uint64_t *count);
