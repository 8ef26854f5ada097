#include "api/programs/egress/rules/path_rule.h"

#include "lib/base/text.h"
#include "lib/proto/url.h"

/* A proxy in front of a server may decode it once more. */
#define DECODINGS_MAX 3

static struct buffer decoded(const char *text, size_t len)
{
	struct buffer bytes = { 0 };

	url_unescape(&bytes, text, len, false);
	return bytes;
}

/* False if there is no end to it, or it holds a NUL. */
static bool decode_fully(const char *path, struct buffer *plain)
{
	buffer_append(plain, path, strlen(path));
	for (unsigned i = 0; i <= DECODINGS_MAX && strlen(buffer_text(plain)) == plain->len; i++) {
		struct buffer next = decoded(buffer_text(plain), plain->len);
		bool has_changed = next.len != plain->len;

		buffer_free(plain);
		*plain = next;
		if (!has_changed)
			return true;
	}
	return false;
}

/* Without its ";parameters", and the spaces and dots that some servers drop from its end. */
static size_t bare_len(const char *part)
{
	size_t len = strcspn(part, "/;");

	while (len && (part[len - 1] == ' ' || part[len - 1] == '.'))
		len--;
	return len;
}

bool path_is_plain(const char *path)
{
	autobuffer struct buffer plain = { 0 };

	if (*path != '/' || strchr(path, '#') || !decode_fully(path, &plain))
		return false;
	for (size_t i = 0; i < plain.len; i++) {
		const char *at = plain.data + i;

		if ((uint8_t)*at < ' ' || *at == '\\' ||
		    (*at == '/' && at[1] && at[1] != '/' && !bare_len(at + 1)))
			return false;
	}
	return true;
}

typedef int comparison(const char *a, const char *b, size_t len);

static bool part_fits(const char *part, size_t len, const char *pattern, size_t pattern_len,
		      comparison *compare)
{
	const char *star = memchr(pattern, '*', pattern_len);

	if (!star)
		return len == pattern_len && compare(part, pattern, len) == 0;

	size_t before = star - pattern, after = pattern_len - before - 1;

	return len >= before + after && compare(part, pattern, before) == 0 &&
	       compare(part + len - after, star + 1, after) == 0;
}

bool path_is_surely_under(const char *path, const char *rule)
{
	while (*rule == '/' && rule[1]) {
		if (*path != '/')
			return false;

		size_t len = strcspn(++path, "/"), rule_len = strcspn(++rule, "/");
		autobuffer struct buffer part = decoded(path, len),
					 wanted = decoded(rule, rule_len);

		if (!part.len ||
		    !part_fits(part.data, part.len, buffer_text(&wanted), wanted.len, strncmp))
			return false;
		path += len;
		rule += rule_len;
	}
	return true;
}

bool path_may_be_under(const char *path, const char *rule)
{
	autobuffer struct buffer plain = { 0 }, wanted = { 0 };

	decode_fully(path, &plain);
	decode_fully(rule, &wanted);
	path = buffer_text(&plain);
	for (rule = buffer_text(&wanted); *(rule += strspn(rule, "/"));
	     rule += strcspn(rule, "/")) {
		path += strspn(path, "/");
		if (!part_fits(path, bare_len(path), rule, bare_len(rule), strncasecmp))
			return false;
		path += strcspn(path, "/");
	}
	return true;
}
