#include "lib/proto/url.h"
#include "tests/unit/test.h"

TEST(escaping_leaves_only_unreserved_characters)
{
	const char given[] = "aZ09-._~ /+%\0\xff";
	autobuffer struct buffer text = { 0 }, bytes = { 0 };

	url_escape(&text, given, sizeof(given) - 1);
	ck_assert_str_eq(buffer_text(&text), "aZ09-._~%20%2F%2B%25%00%FF");
	url_unescape(&bytes, text.data, text.len, true);
	ck_assert_uint_eq(bytes.len, sizeof(given) - 1);
	ck_assert_mem_eq(bytes.data, given, bytes.len);
}

TEST_EACH(unescaping_keeps_a_percent_sign_that_starts_no_escape, 2)
{
	const char given[] = "?a+%zz%2f%41";
	autobuffer struct buffer bytes = { 0 };

	url_unescape(&bytes, given, strlen(given) - 1, variant);
	ck_assert_str_eq(buffer_text(&bytes), variant ? "?a %zz/%4" : "?a+%zz/%4");
}
