#include "lib/proto/wire.h"
#include "tests/unit/test.h"

static struct buffer example(void)
{
	struct buffer out = { 0 };
	size_t start = wire_begin(&out, WIRE_EXEC);

	wire_put_text(&out, WIRE_TAG_ARG, "one");
	wire_put(&out, (enum wire_tag)999, "unknown", 7);
	wire_put_text(&out, WIRE_TAG_CWD, NULL);
	wire_put_number(&out, WIRE_TAG_TIMEOUT_MS, UINT64_MAX);
	wire_put_text(&out, WIRE_TAG_ARG, "");
	wire_end(&out, start);
	return out;
}

TEST(fields_come_back_in_order_and_unknown_ones_are_skipped)
{
	autobuffer struct buffer bytes = example();
	struct wire_frame frame;
	struct wire_field field;
	struct error err;
	size_t cursor = 0;

	ck_assert_int_eq(wire_parse(bytes.data, bytes.len + 1, &frame, &err), bytes.len);
	ck_assert_uint_eq(frame.type, WIRE_EXEC);
	ck_assert(wire_next(&frame, WIRE_TAG_ARG, &cursor, &field) && field.len == 3);
	ck_assert(wire_next(&frame, WIRE_TAG_ARG, &cursor, &field) && field.data && !field.len);
	ck_assert(!wire_next(&frame, WIRE_TAG_ARG, &cursor, &field));
	ck_assert_ptr_null(wire_get_text(&frame, WIRE_TAG_CWD));
	ck_assert_uint_eq(wire_get_number(&frame, WIRE_TAG_TIMEOUT_MS), UINT64_MAX);
	ck_assert_uint_eq(wire_get_number(&frame, WIRE_TAG_ARG), 0);

	autofree char *text = wire_get_text(&frame, WIRE_TAG_ARG);

	ck_assert_str_eq(text, "one");
}

TEST(bytes_on_the_wire_are_as_documented)
{
	autobuffer struct buffer out = { 0 };
	size_t start = wire_begin(&out, WIRE_INPUT);

	wire_put(&out, WIRE_TAG_DATA, "x", 1);
	wire_end(&out, start);
	ck_assert_uint_eq(out.len, 15);
	ck_assert_mem_eq(out.data, "\1\5\0\0\7\0\0\0\20\0\1\0\0\0x", 15);
}

TEST(incomplete_frame_waits)
{
	autobuffer struct buffer bytes = example();
	struct wire_frame frame;
	struct error err;

	for (size_t len = 0; len < bytes.len; len++)
		ck_assert_int_eq(wire_parse(bytes.data, len, &frame, &err), 0);
}

static void expect_refusal(const char *bytes, size_t len, const char *why)
{
	struct wire_frame frame;
	struct error err;

	ck_assert_int_lt(wire_parse(bytes, len, &frame, &err), 0);
	assert_contains(err.text, why);
}

TEST(other_version_is_refused)
{
	expect_refusal("\2\1\0\0\0\0\0\0", 8, "version 2");
}

TEST(oversized_frame_is_refused_from_its_header)
{
	expect_refusal("\1\1\0\0\1\0\40\0", 8, "exceeds");
	expect_refusal("\1\1\0\0\377\377\377\377", 8, "exceeds");
}

TEST(field_that_runs_past_its_frame_is_refused)
{
	expect_refusal("\1\1\0\0\5\0\0\0\1\0\0\0\0", 13, "runs past");
	expect_refusal("\1\1\0\0\7\0\0\0\1\0\2\0\0\0xx", 16, "runs past");
	expect_refusal("\1\1\0\0\6\0\0\0\1\0\377\377\377\377", 14, "runs past");
}
