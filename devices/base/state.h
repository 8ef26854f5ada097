/*
 * Saving and loading share one description of the data: each part of the machine has a single
 * "transfer" function that names its fields in order, and the state decides the direction.
 * The first failure sticks, and loads nothing but zeroes from there on. What was loaded is
 * untrusted, so a transfer function checks every value that it will use as a size or an index.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"

struct state {
	bool loading;
	bool failed;
	struct buffer bytes;
	struct error *err;
};

void state_bytes(struct state *state, void *data, size_t len);
void state_bool(struct state *state, bool *value);
/* For anything of fixed size in which every bit pattern is valid. */
#define state_value(state, lvalue) state_bytes(state, &(lvalue), sizeof(lvalue))
/* A count of items that follow. It loads as 0 if it exceeds max. */
void state_count(struct state *state, uint32_t *count, uint32_t max, const char *what);
/* Fails the state unless ok. True if the state is still good. */
bool state_check(struct state *state, bool ok, const char *what);
