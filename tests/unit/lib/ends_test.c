#include "lib/base/ends.h"
#include "lib/base/printable.h"
#include "tests/unit/test.h"

static const struct {
	const char *given, *kept;
	bool is_text;
} cuts[] = {
	{ "", "", true },
	{ "12345678", "12345678", true },
	{ "123456789", "1234\n[... 1 bytes left out ...]\n6789", true },
	{ "123456789", "12346789", false },
	{ "123\xc3\xa9...\xc3\xa9xyz", "123\n[... 7 bytes left out ...]\nxyz", true },
};

TEST(cut_output_keeps_both_ends_however_it_arrives)
{
	for (size_t i = 0; i < ARRAY_SIZE(cuts); i++) {
		for (size_t piece = 1, len = strlen(cuts[i].given); piece <= len + 1; piece++) {
			struct ends ends = { 0 };

			for (size_t at = 0; at < len; at += piece)
				ends_append(&ends, 8, cuts[i].given + at, MIN(piece, len - at));

			autobuffer struct buffer kept = ends_join(&ends, cuts[i].is_text);

			ck_assert_str_eq(buffer_text(&kept), cuts[i].kept);
			ends_free(&ends);
		}
	}
}

TEST(printable_lines_keep_only_tabs_and_line_ends)
{
	const char given[] = "a\tb\r\nc\n\x1b[2Jd\re\xc2\x9b\xc3\xa9\r";
	char *shown = printable_lines(given, sizeof(given) - 1);

	ck_assert_str_eq(shown, "a\tb\r\nc\n\\x1b[2Jd\\x0de\\xc2\\x9b\xc3\xa9\\x0d");
	free(shown);
}
