#include "api/model/objects/states.h"

#include <fcntl.h>

#include "lib/base/buffer.h"
#include "lib/base/fdio.h"
#include "tests/unit/test.h"

static void put_row(struct buffer *table, const struct transition *transition)
{
	const char *const *announced = transition->announcements;
	const char *comma = "";

	buffer_printf(table, "| %s | ", transition->name);
	for (enum sandbox_state state = 0; state < SANDBOX_STATES; state++) {
		if (transition->from & BIT(state)) {
			buffer_printf(table, "%s`%s`", comma, sandbox_state_name(state));
			comma = ", ";
		}
	}
	buffer_printf(table, " | `%s` | `%s`", sandbox_state_name(transition->to), announced[0]);
	if (announced[1])
		buffer_printf(table, ", `%s`", announced[1]);
	buffer_printf(table, " |\n");
}

TEST(the_manual_has_exactly_the_transitions)
{
	autobuffer struct buffer page = { 0 }, table = { 0 };

	ck_assert_int_ge(read_file_at(AT_FDCWD, "docs/reference/states.md", &page, MIB), 0);
	buffer_printf(&table, "| --- | --- | --- | --- |\n");
	for (enum sandbox_event event = 0; event < SANDBOX_EVENTS; event++)
		put_row(&table, &transitions[event]);
	buffer_printf(&table, "\n");
	ck_assert_msg(strstr(page.data, table.data), "the table should be:\n%s", table.data);
}
