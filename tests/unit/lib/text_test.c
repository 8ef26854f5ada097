#include <jansson.h>

#include "lib/base/text.h"
#include "tests/unit/test.h"

#define BAD "\xef\xbf\xbd"

TEST(number_is_plain_digits_within_its_limit)
{
	static const char *const refused[] = {
		"", "+1", "-1", " 1", "1 ", "0x1", "18446744073709551616", "99999999999999999999"
	};
	uint64_t value;

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		ck_assert_msg(!text_to_number(refused[i], UINT64_MAX, &value), "%s", refused[i]);
	ck_assert(text_to_number("18446744073709551615", UINT64_MAX, &value) && !~value);
	ck_assert(text_to_number("010", 10, &value) && value == 10);
	ck_assert(!text_to_number("11", 10, &value));
}

TEST(name_has_only_the_allowed_characters)
{
	ck_assert(text_is_name("a-1", 3, "-"));
	ck_assert(!text_is_name("a-1", 2, "-"));
	ck_assert(!text_is_name("a/1", 3, "-"));
	ck_assert(!text_is_name("\xc3\xa9", 3, "-"));
	ck_assert(!text_is_name("", 3, "-"));
}

TEST(invalid_utf8_is_replaced)
{
	static const char *const cases[][2] = {
		{ "\x7f\xc2\x80\xe0\xa0\x80\xf4\x8f\xbf\xbf",
		  "\x7f\xc2\x80\xe0\xa0\x80\xf4\x8f\xbf\xbf" },
		{ "\xc0\x80", BAD BAD },		 /* overlong */
		{ "\xe0\x9f\xbf", BAD BAD BAD },	 /* overlong */
		{ "\xed\xa0\x80", BAD BAD BAD },	 /* a surrogate */
		{ "\xf4\x90\x80\x80", BAD BAD BAD BAD }, /* past U+10FFFF */
		{ "x\xe2\x82", "x" BAD BAD },
		{ "\x80x", BAD "x" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		autobuffer struct buffer out = { 0 };

		text_append_utf8(&out, cases[i][0], strlen(cases[i][0]));
		ck_assert_str_eq(out.data, cases[i][1]);
	}
}

static bool jansson_accepts(const void *data, size_t len)
{
	json_t *string = json_stringn(data, len);
	bool accepted = string;

	json_decref(string);
	return accepted;
}

TEST(utf8_agrees_with_another_implementation)
{
	static const uint8_t edges[] = { 0,    0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf,
					 0xc1, 0xc2, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5 };

	for (unsigned choice = 0; choice < 1 << 16; choice++) {
		autobuffer struct buffer out = { 0 };
		uint8_t bytes[4];

		for (unsigned i = 0; i < 4; i++)
			bytes[i] = edges[choice >> 4 * i & 15];
		text_append_utf8(&out, bytes, 4);
		require(jansson_accepts(out.data, out.len));
		require(jansson_accepts(bytes, 4) == (out.len == 4));
	}
}

TEST(cut_never_falls_inside_a_character)
{
	const char *text = "a\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80";
	const size_t whole[] = { 0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10 };

	for (size_t len = 0; len < ARRAY_SIZE(whole); len++)
		ck_assert_uint_eq(text_whole_characters(text, len), whole[len]);
	ck_assert_uint_eq(text_whole_characters("\x80\x80\x80\x80", 4), 4);
}

/* RFC 4648, section 10. */
TEST(base64_matches_the_standard)
{
	static const char *const encoded[] = { "",	   "Zg==",     "Zm8=",	  "Zm9v",
					       "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy" };

	for (size_t len = 0; len < ARRAY_SIZE(encoded); len++) {
		autobuffer struct buffer out = { 0 };

		base64_encode(&out, "foobar", len);
		ck_assert_str_eq(buffer_text(&out), encoded[len]);
	}
}

TEST(base64_round_trips)
{
	for (size_t len = 0; len < 300; len++) {
		autobuffer struct buffer text = { 0 }, back = { 0 };
		uint8_t bytes[300];

		pattern_fill(bytes, len, len);
		base64_encode(&text, bytes, len);
		require(base64_decode(&back, text.data, text.len));
		require(back.len == len && pattern_matches(back.data, len, len));
	}
}

TEST(malformed_base64_is_refused_and_adds_nothing)
{
	static const char *const refused[] = { "Zg",	   "Zg=",   "Z===", "====",
					       "Zg==Zg==", "Zm9\n", "Zm9_" };
	autobuffer struct buffer out = { 0 };

	buffer_printf(&out, "kept");
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		ck_assert_msg(!base64_decode(&out, refused[i], strlen(refused[i])), "%s",
			      refused[i]);
		ck_assert_str_eq(buffer_text(&out), "kept");
	}
}
