#include "tools/cli/io/dotenv.h"

#include <string.h>

#include "lib/base/fields.h"
#include "tests/unit/test.h"

TEST(values_are_read_as_people_write_them)
{
	static const struct {
		const char *text, *value;
	} cases[] = {
		{ "A=b", "b" },
		{ "\xef\xbb\xbf# note\r\n\r\n  export\tA = b c  # note\r\n", "b c" },
		{ "A=first\rA=last\r", "last" },
		{ "A=", "" },
		{ "A= # note", "" },
		{ "A=#fff", "#fff" },
		{ "A=pa#ss$word\\n=", "pa#ss$word\\n=" },
		{ "A: b", "b" },
		{ "A='${B} \\n \"' # note", "${B} \\n \"" },
		{ "A=\"one\r\ntwo\\n\\\"\\${B} C:\\dir\"#note", "one\ntwo\n\"${B} C:\\dir" },
		{ "A=`it's \"b\"`", "it's \"b\"" },
		{ "B=b\nA=${B}-${C:-c}-${}", "b-c-${}" },
		{ "export=b\nA={\"a\": ${export}}", "{\"a\": b}" },
	};
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		autojson json_t *read = dotenv_parse(cases[i].text, strlen(cases[i].text), &err);

		ck_assert_msg(read, "%s: %s", cases[i].text, err.text);
		ck_assert_str_eq(json_string_value(json_object_get(read, "A")), cases[i].value);
	}
}

TEST(utf16_with_a_mark_is_read)
{
	static const char text[] = "\xff\xfe"
				   "A\0=\0\xe9\0\r\0\n";
	struct error err;
	autojson json_t *read = dotenv_parse(text, sizeof(text), &err);

	ck_assert_str_eq(json_string_value(json_object_get(read, "A")), "\xc3\xa9");
}

TEST(a_mistake_names_its_line_and_not_its_value)
{
	static const char *const texts[] = { "A=b\nhush", "A=b\nB=\"hush\n", "A=b\nB='a'hush",
					     "A=b\nB=${hush}", "A=b\n1=hush" };
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		ck_assert_ptr_null(dotenv_parse(texts[i], strlen(texts[i]), &err));
		ck_assert_msg(strstr(err.text, "line 2") && !strstr(err.text, "hush"), "%s",
			      err.text);
	}
	ck_assert_ptr_null(dotenv_parse("A=\xe9", 3, &err));
	ck_assert_ptr_null(dotenv_parse("A=\0b", 4, &err));
}
