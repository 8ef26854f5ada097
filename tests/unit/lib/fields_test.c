#include "lib/base/fields.h"
#include "tests/unit/test.h"

struct example {
	uint64_t size;
	bool flag;
	unsigned mode;
};

static int read_example(const char *text, struct example *out, struct error *err)
{
	autojson json_t *object = fields_parse(text, strlen(text), err);

	if (!object)
		return -1;

	struct fields f = fields_begin(object, err);

	fields_require(&f, "name");
	fields_string(&f, "name", 4);
	out->size = fields_number(&f, "size", 1, 100, 7);
	out->flag = fields_bool(&f, "flag", true);
	out->mode = fields_choice(&f, "mode", (const char *const[]){ "slow", "fast", NULL });
	fields_array(&f, "list", 2);
	fields_object(&f, "more");
	fields_refuse(&f, "turbo", "it is too fast");
	return fields_finish(&f);
}

TEST(values_are_read)
{
	struct example example;
	struct error err;

	ck_assert_int_eq(
		read_example("{\"name\":\"four\",\"size\":100,\"flag\":false,"
			     "\"mode\":\"fast\",\"list\":[1,2],\"more\":{},\"turbo\":false}",
			     &example, &err),
		0);
	ck_assert(example.size == 100 && !example.flag && example.mode == 1);
}

TEST(absent_and_null_give_the_fallback)
{
	struct example example;
	struct error err;

	ck_assert_int_eq(read_example("{\"name\":\"\",\"size\":null}", &example, &err), 0);
	ck_assert(example.size == 7 && example.flag && example.mode == 0);
}

#define WITH(field) "{\"name\":\"a\"," field "}"

static const struct {
	const char *text, *why;
} mistakes[] = {
	{ "", "malformed JSON" },
	{ "{} x", "malformed JSON" },
	{ "[]", "expected a JSON object" },
	{ WITH("\"name\":\"b\""), "duplicate" },
	{ "{\"name\":\"a\\u0000\"}", "malformed JSON" },
	{ "{\"name\":\"\xff\"}", "malformed JSON" },
	{ "{}", "\"name\" is required" },
	{ "{\"nmae\":\"a\"}", "unknown field \"nmae\"; the fields are: name, size" },
	{ "{\"name\":\"fives\",\"size\":0}", "\"name\" must be a string of at most 4 bytes" },
	{ WITH("\"size\":0"), "from 1 to 100" },
	{ WITH("\"size\":101"), "from 1 to 100" },
	{ WITH("\"size\":-1"), "from 1 to 100" },
	{ WITH("\"size\":1.0"), "whole number" },
	{ WITH("\"size\":\"1\""), "whole number" },
	{ WITH("\"size\":18446744073709551617"), "too big" },
	{ WITH("\"flag\":1"), "true or false" },
	{ WITH("\"mode\":\"Fast\""), "must be \"slow\" or \"fast\"" },
	{ WITH("\"list\":[1,2,3]"), "at most 2 items" },
	{ WITH("\"more\":[]"), "must be an object" },
	{ WITH("\"turbo\":true"), "not supported: it is too fast" },
};

TEST_EACH(mistake_is_refused_and_named, ARRAY_SIZE(mistakes))
{
	struct example example;
	struct error err;

	ck_assert_int_lt(read_example(mistakes[variant].text, &example, &err), 0);
	assert_contains(err.text, mistakes[variant].why);
}

TEST(any_bytes_make_a_valid_json_string)
{
	autojson json_t *string = json_from_bytes("a\xff\0b", 4);
	autofree char *text = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);

	ck_assert_pstr_eq(text, "\"a\\uFFFD\\u0000b\"");
}
