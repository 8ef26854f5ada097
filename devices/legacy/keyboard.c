#include "devices/legacy/keyboard.h"

#include <string.h>

enum {
	STATUS_HAS_OUTPUT = 0x01,
	STATUS_UNLOCKED = 0x10,
	CONTROL_INTERRUPTS = 0x01,
	CONTROL_SELF_TEST_PASSED = 0x04,
	COMMAND_READ_CONTROL = 0x20,
	COMMAND_WRITE_CONTROL = 0x60,
	COMMAND_SELF_TEST = 0xaa,
	COMMAND_WRITE_FIRST = 0xd1, /* these four take an argument too */
	COMMAND_WRITE_LAST = 0xd4,
	KEYBOARD_IDENTIFY = 0xf2,
	KEYBOARD_RESET = 0xff,
};

static void interrupt_for_output(struct keyboard *keyboard)
{
	if (keyboard->output_len && keyboard->control & CONTROL_INTERRUPTS)
		keyboard->board->ops->raise_line(keyboard->board, keyboard->line);
}

/* An answer takes the place of whatever was not read. */
static void answer(struct keyboard *keyboard, const char *bytes, size_t len)
{
	memcpy(keyboard->output, bytes, len);
	keyboard->output_len = len;
}

static void command_keyboard(struct keyboard *keyboard, uint8_t command)
{
	if (command == KEYBOARD_IDENTIFY)
		answer(keyboard, "\xfa\xab\x83", 3);
	else
		answer(keyboard, "\xfa\xaa", command == KEYBOARD_RESET ? 2 : 1);
	interrupt_for_output(keyboard);
}

void keyboard_access_data(struct keyboard *keyboard, const struct access *access)
{
	if (access->is_write) {
		if (keyboard->command == COMMAND_WRITE_CONTROL)
			keyboard->control = access->data[0];
		else if (!keyboard->command)
			command_keyboard(keyboard, access->data[0]);
		keyboard->command = 0;
	} else if (keyboard->output_len) {
		access_reply(access, keyboard->output[0]);
		memmove(keyboard->output, keyboard->output + 1, --keyboard->output_len);
		interrupt_for_output(keyboard);
	}
}

void keyboard_access_command(struct keyboard *keyboard, const struct access *access)
{
	uint8_t command = access->data[0];

	if (!access->is_write)
		access_reply(access,
			     STATUS_UNLOCKED | (keyboard->output_len ? STATUS_HAS_OUTPUT : 0));
	else if (command == COMMAND_READ_CONTROL)
		answer(keyboard, (const char *)&keyboard->control, 1);
	else if (command == COMMAND_SELF_TEST)
		answer(keyboard, "\x55", 1);
	else if (command == COMMAND_WRITE_CONTROL ||
		 (command >= COMMAND_WRITE_FIRST && command <= COMMAND_WRITE_LAST))
		keyboard->command = command;
}

bool keyboard_ctrl_alt_del(struct keyboard *keyboard)
{
	/* Scan code set 2: the three keys go down, and come up again. */
	static const char keys[] = "\x14\x11\xe0\x71\xe0\xf0\x71\xf0\x11\xf0\x14";

	if (keyboard->output_len)
		return false;
	answer(keyboard, keys, strlen(keys));
	interrupt_for_output(keyboard);
	return true;
}

void keyboard_init(struct keyboard *keyboard, struct board *board, unsigned line)
{
	*keyboard = (struct keyboard){ board, line,
				       .control = CONTROL_INTERRUPTS | CONTROL_SELF_TEST_PASSED };
}

void keyboard_transfer(struct keyboard *keyboard, struct state *state)
{
	state_value(state, keyboard->control);
	state_value(state, keyboard->command);
	state_count(state, &keyboard->output_len, sizeof(keyboard->output), "keyboard buffer");
	state_bytes(state, keyboard->output, keyboard->output_len);
}
