/* An i8042 controller with a PS/2 keyboard on which only Ctrl-Alt-Del is ever pressed. */
#pragma once

#include "devices/base/board.h"
#include "devices/base/state.h"

struct keyboard {
	struct board *board;
	unsigned line; /* edge-triggered */

	uint8_t control;
	uint8_t command; /* of the controller, while it awaits its argument; otherwise 0 */
	uint8_t output[16];
	uint32_t output_len;
};

void keyboard_init(struct keyboard *keyboard, struct board *board, unsigned line);
void keyboard_access_data(struct keyboard *keyboard, const struct access *access);
void keyboard_access_command(struct keyboard *keyboard, const struct access *access);
/* False if the guest has not read what was typed before. */
bool keyboard_ctrl_alt_del(struct keyboard *keyboard);
void keyboard_transfer(struct keyboard *keyboard, struct state *state);
