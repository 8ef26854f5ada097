#include "lib/proto/control.h"
#include "tests/unit/test.h"

static const struct {
	const char *claimed;
	int code;
} refusals[] = {
	{ STRINGIFY(ENOSPC), ENOSPC },
	{ STRINGIFY(EMFILE), EMFILE },
	{ STRINGIFY(ENOENT), 0 },
	{ "4294967324", 0 },
	{ "\"28\"", 0 },
	{ "null", 0 },
};

TEST_EACH(a_monitor_is_believed_only_about_shortages, ARRAY_SIZE(refusals))
{
	struct control_reply reply = { .status = 400 };
	struct error err;

	buffer_printf(&reply.body, "{\"fault_message\": \"no\", \"errno\": %s}",
		      refusals[variant].claimed);
	ck_assert_int_lt(control_reply_check(&reply, &err), 0);
	ck_assert_int_eq(err.code, refusals[variant].code);
	ck_assert_str_eq(err.text, "no");
	buffer_free(&reply.body);
}
