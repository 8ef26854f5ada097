#include "devices/legacy/keyboard.h"
#include "tests/unit/rig/rig.h"
#include "tests/unit/test.h"

static struct keyboard keyboard;

static struct rig *with_keyboard(void)
{
	struct rig *rig = rig_new((struct rig_options){ .kind = DEVICE_NONE });

	keyboard_init(&keyboard, &rig->board, rig->line_count++);
	return rig;
}

static uint8_t port(typeof(keyboard_access_data) *handler, uint8_t value, bool is_write)
{
	handler(&keyboard, &(struct access){ 0, &value, 1, is_write });
	return value;
}

static void expect_output(const char *bytes)
{
	for (; *bytes; bytes++) {
		ck_assert(port(keyboard_access_command, 0, false) & 1);
		ck_assert_uint_eq(port(keyboard_access_data, 0, false), (uint8_t)*bytes);
	}
	ck_assert(!(port(keyboard_access_command, 0, false) & 1));
	ck_assert_uint_eq(port(keyboard_access_data, 0, false), 0);
}

TEST(it_answers_a_drivers_probe)
{
	autorig struct rig *rig = with_keyboard();

	port(keyboard_access_command, 0xaa, true);
	expect_output("\x55");
	port(keyboard_access_command, 0x60, true);
	port(keyboard_access_data, 0x14, true);
	port(keyboard_access_command, 0x20, true);
	expect_output("\x14");
	for (unsigned i = 0; i < 100; i++)
		port(keyboard_access_data, 0xf2, true);
	expect_output("\xfa\xab\x83");
	ck_assert_uint_eq(rig->lines[0].raised, 0);
}

TEST(keys_that_were_not_read_survive_a_restore_and_keep_further_ones_out)
{
	autorig struct rig *rig = with_keyboard();
	struct error err;
	struct state state = { .err = &err };

	ck_assert(keyboard_ctrl_alt_del(&keyboard));
	keyboard_transfer(&keyboard, &state);
	keyboard_init(&keyboard, &rig->board, 0);
	state.loading = true;
	keyboard_transfer(&keyboard, &state);
	buffer_free(&state.bytes);
	ck_assert(!keyboard_ctrl_alt_del(&keyboard));
	expect_output("\x14\x11\xe0\x71\xe0\xf0\x71\xf0\x11\xf0\x14");
	ck_assert_uint_eq(rig->lines[0].raised, 11);
}
