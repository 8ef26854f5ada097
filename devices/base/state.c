#include "devices/base/state.h"

#include <string.h>

bool state_check(struct state *state, bool ok, const char *what)
{
	if (!ok && !state->failed) {
		error_set(state->err, 0, "saved state has a bad %s", what);
		state->failed = true;
	}
	return !state->failed;
}

void state_bytes(struct state *state, void *data, size_t len)
{
	if (!len)
		return;
	if (!state->loading) {
		buffer_append(&state->bytes, data, len);
	} else if (state_check(state, len <= state->bytes.len, "length")) {
		memcpy(data, state->bytes.data, len);
		buffer_consume(&state->bytes, len);
	} else {
		memset(data, 0, len);
	}
}

void state_bool(struct state *state, bool *value)
{
	uint8_t byte = *value;

	state_value(state, byte);
	*value = byte != 0;
}

void state_count(struct state *state, uint32_t *count, uint32_t max, const char *what)
{
	state_value(state, *count);
	if (!state_check(state, *count <= max, what) && state->loading)
		*count = 0;
}
