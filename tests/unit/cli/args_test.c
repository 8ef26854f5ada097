#include <limits.h>

#include "lib/base/buffer.h"
#include "lib/base/fields.h"
#include "tests/unit/test.h"
#include "tools/cli/options/args.h"

#define WORDS_MAX 8

static struct args args;
static struct error err;

static int parse(const char *const *words, uint64_t groups, int own_operands)
{
	char *argv[WORDS_MAX + 2] = { "command" };
	int argc = 1;

	while (*words)
		argv[argc++] = (char *)*words++;
	return args_parse(&args, argc, argv, groups, own_operands, &err);
}

/* As for "sbx exec ID CMD...". */
static const struct {
	const char *words[WORDS_MAX], *user, *operands;
} spellings[] = {
	{ { "-u", "ann", "box", "ls" }, "ann", "box ls " },
	{ { "-uann", "box", "ls" }, "ann", "box ls " },
	{ { "box", "--user=ann", "ls" }, "ann", "box ls " },
	{ { "box", "--user", "--", "ls" }, "--", "box ls " },
	{ { "box", "ls", "--user", "ann", "--" }, "", "box ls --user ann -- " },
	{ { "box", "--", "-u", "--" }, "", "box -u -- " },
	{ { "-", "--user", "ann" }, "ann", "- " },
};

TEST_EACH(options_end_where_the_guests_command_starts, ARRAY_SIZE(spellings))
{
	autobuffer struct buffer operands = { 0 };

	ck_assert_int_eq(parse(spellings[variant].words, FOR_COMMAND, 1), 0);
	for (char **operand = args.operands; *operand; operand++)
		buffer_printf(&operands, "%s ", *operand);
	ck_assert_str_eq(buffer_text(&operands), spellings[variant].operands);
	ck_assert_str_eq(text_field(args.command, "user"), spellings[variant].user);
}

static const struct {
	const char *words[WORDS_MAX], *message;
} mistakes[] = {
	{ { "--wide" }, "unknown option --wide" },
	{ { "--mem", "1G" }, "unknown option --mem (did you mean --memory?)" },
	{ { "--mem" }, "unknown option --mem (did you mean --memory?)" },
	{ { "-\xc3\xa9" }, "unknown option -\xc3\xa9" },
	{ { "--tty" }, "unknown option --tty (did you mean --ttl?)" },
	{ { "--listen=0.0.0.0:1" }, "unknown option --listen" },
	{ { "--cold=yes" }, "--cold takes no value" },
	{ { "--memory" }, "--memory needs a value" },
	{ { "-e" }, "--env needs a value" },
	{ { "-e", "KEY=\xff" }, "--env KEY: it is not valid UTF-8" },
	{ { "--pool=257" }, "--pool 257: give a number from 0 to 256" },
};

TEST_EACH(a_mistake_is_named, ARRAY_SIZE(mistakes))
{
	ck_assert_int_lt(parse(mistakes[variant].words, FOR_SANDBOX | FOR_UP, INT_MAX), 0);
	ck_assert_str_eq(err.text, mistakes[variant].message);
}

TEST(a_setting_is_read_as_its_row_says)
{
	const char *words[] = { "--offline",  "--block=a",  "--block=b", "--tls-key=k",
				"--domain=c", "--domain=d", NULL };

	ck_assert_int_eq(chdir("/dev"), 0);
	ck_assert_int_eq(parse(words, FOR_UP, INT_MAX), 0);
	ck_assert(json_is_true(json_object_get(args.settings, "offline")));
	ck_assert_str_eq(text_field(args.settings, "block"), "a,b");
	ck_assert_str_eq(text_field(args.settings, "tls-key"), "/dev/k");
	ck_assert_str_eq(text_field(args.settings, "domain"), "d");
}
