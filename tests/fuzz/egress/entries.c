/* An entry of a policy or an operator's service, and then a path that a guest asks for. */
#include "api/model/json_values.h"
#include "api/model/network/entry.h"
#include "api/model/network/service.h"
#include "api/programs/egress/rules/path_rule.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/http_client.h"

static void run(struct input *input)
{
	struct entry entry, again;
	struct service service;
	struct error ignored;
	struct input piece;

	if (!input_next_piece(input, &piece))
		return;

	autofree char *text = xstrndup((const char *)piece.data, piece.len);
	autofree char *path = xstrndup((const char *)input->data, input->len);

	if (service_parse(text, &service, &ignored) == 0)
		require(service.target.port && is_domain_name(service.name));
	if (entry_parse(text, &entry, &ignored) < 0)
		return;

	/* What is stored means the same when it is read again. */
	autojson json_t *spelling = entry_spelling(&entry);

	require(entry_parse(json_string_value(spelling), &again, &ignored) == 0);
	require(memcmp(&entry.place.range, &again.place.range, sizeof(struct cidr)) == 0 &&
		text_equal(entry.place.name, again.place.name) &&
		entry.place.port == again.place.port && text_equal(entry.methods, again.methods) &&
		text_equal(entry.path ?: "", again.path ?: ""));
	if (!entry.path || !path_is_plain(path))
		return;

	bool is_allowed = path_is_surely_under(path, entry.path),
	     is_denied = path_may_be_under(path, entry.path);

	require(!strstr(path, "/../") && !strcasestr(path, "/%2e%2e/"));
	require(!is_allowed || is_denied || strpbrk(entry.path, "*%"));
}

static void make_seeds(void)
{
	static const char *const seeds[] = {
		"get|HEAD *.Example.com.:443/a/*.git/" PIECE_END "/a/b%2Fc.git/%2e;x",
		"a.test/a/b" PIECE_END "/a/%62/c",
		"[2001:db8::/32]:80-90",
		"192.0.2.0/24:*",
		"db=localhost:5432@a+b",
	};

	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++) {
		seed_text(seeds[i]);
		seed_finish();
	}
}

FUZZ_TARGET("entries", run, make_seeds, NULL)
