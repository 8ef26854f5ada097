#include "lib/archive/path_pattern.h"
#include "tests/unit/test.h"

static const struct {
	const char *pattern, *path;
	bool is_excluded, is_folder;
} cases[] = {
	{ "*.o", "a/b/.c.o", true },
	{ "*.o", "a.out", false },
	{ "build/", "a/build", true, true },
	{ "build/", "a/build", false },
	{ "/build", "build", true },
	{ "/build", "a/build", false },
	{ "./build/", "build", true, true },
	{ "a/*.c", "a/b.c", true },
	{ "a/*.c", "a/b/c.c", false },
	{ "a/*.c", "z/a/b.c", false },
	{ "**/b/c", "b/c", true },
	{ "a/**/b/c", "a/b/b/b/c", true },
	{ "a/**", "a/b/c", true },
	{ "a/**", "a", false, true },
	{ "**/**/**/**/**/**/**/**/x", "a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a",
	  false },
	{ "/", "a", false, true },
};

TEST_EACH(a_pattern_excludes_what_git_would, ARRAY_SIZE(cases))
{
	ck_assert_int_eq(path_pattern_excludes(cases[variant].pattern, cases[variant].path,
					       cases[variant].is_folder),
			 cases[variant].is_excluded);
}
