#include "lib/base/units.h"
#include "tests/unit/test.h"

struct reading {
	const char *text;
	uint64_t value;
};

static void expect_readings(bool (*parse)(const char *, uint64_t *), const struct reading *reading)
{
	for (uint64_t value; reading->text; reading++)
		ck_assert_msg(parse(reading->text, &value) && value == reading->value, "%s",
			      reading->text);
}

static void expect_refusals(bool (*parse)(const char *, uint64_t *), const char *const *text)
{
	for (uint64_t value; *text; text++)
		ck_assert_msg(!parse(*text, &value), "\"%s\" was accepted", *text);
}

TEST(sizes_are_binary_and_round_up)
{
	static const struct reading readings[] = {
		{ "512", 512 },	   { "768M", 768 },   { "1.5G", 1536 },
		{ "2 GiB", 2048 }, { "1t", 1048576 }, { "1025k", 2 },
		{ "1k", 1 },	   { "0", 0 },	      { 0 },
	};

	expect_readings(units_parse_mib, readings);
}

TEST(malformed_size_is_refused)
{
	expect_refusals(units_parse_mib, (const char *const[]){ "", "G", "-1", "1e3", "1.2.3", ".",
								"1x", "1G1", "0x10", "inf", "1 2",
								"99999999999999999999", NULL });
}

TEST(durations_add_up)
{
	static const struct reading readings[] = {
		{ "30", 30000 },
		{ "0.5", 500 },
		{ "250ms", 250 },
		{ "1h30m", 5400000 },
		{ "2 days 1 s", 172801000 },
		{ "1.1s", 1100 },
		{ "4.35m", 261000 },
		{ "0.0001ms", 1 },
		{ "0", 0 },
		{ 0 },
	};

	expect_readings(units_parse_ms, readings);
}

TEST(malformed_duration_is_refused)
{
	expect_refusals(units_parse_ms, (const char *const[]){ "", "s", "-1s", "1h30", "1 30s",
							       "5w", "99999999999999999d", NULL });
}
