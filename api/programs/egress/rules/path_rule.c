#include "api/programs/egress/rules/path_rule.h"

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/proto/url.h"

#define PATH_LEN_MAX (8 * KIB)
/* A proxy in front of a server may decode it once more. */
#define DECODINGS_MAX 3
/* Where some server or other ends a part. */
#define ENDS "/;?#"

/* NULL if it holds a NUL. */
static char *decoded(const char *text, size_t len)
{
	autobuffer struct buffer bytes = { 0 };

	url_unescape(&bytes, text, len, false);
	return strlen(buffer_text(&bytes)) == bytes.len ? xstrdup(buffer_text(&bytes)) : NULL;
}

/* Likewise, and if there is no end to it. */
static char *decoded_fully(const char *text, size_t len)
{
	char *plain = xstrndup(text, len);

	for (unsigned i = 0; plain && i <= DECODINGS_MAX; i++) {
		autofree char *before = plain;

		plain = decoded(before, strlen(before));
		if (plain && text_equal(plain, before))
			return plain;
	}
	free(plain);
	return NULL;
}

/* Up to one of ends, and without the spaces and dots that some servers drop from the end. */
static size_t bare_len(const char *part, const char *ends)
{
	size_t len = strcspn(part, ends);

	while (len && (part[len - 1] == ' ' || part[len - 1] == '.'))
		len--;
	return len;
}

bool path_is_plain(const char *path)
{
	size_t len = strlen(path);
	autofree char *plain = len <= PATH_LEN_MAX ? decoded_fully(path, len) : NULL;

	if (*path != '/' || strchr(path, '#') || !plain)
		return false;
	for (const char *at = plain; *at; at++)
		if ((uint8_t)*at < ' ' || *at == '\\' ||
		    (*at == '/' && at[1] && at[1] != '/' && !bare_len(at + 1, ENDS)))
			return false;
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

/* What a star stands for must not be able to end the part, unless the rule ends with the star. */
static bool part_surely_fits(const char *part, const char *pattern, bool is_last)
{
	const char *star = strchr(pattern, '*');

	if (!*part || !part_fits(part, strlen(part), pattern, strlen(pattern), strncmp))
		return false;
	if (!star || (is_last && !star[1]))
		return true;

	autofree char *span =
		decoded_fully(part + (star - pattern), strlen(part) + 1 - strlen(pattern));

	return span && !strpbrk(span, ENDS);
}

bool path_is_surely_under(const char *path, const char *rule)
{
	while (*rule == '/' && rule[1]) {
		if (*path != '/')
			return false;

		size_t len = strcspn(++path, "/"), rule_len = strcspn(++rule, "/");
		autofree char *part = decoded(path, len), *pattern = decoded(rule, rule_len);

		path += len;
		rule += rule_len;
		if (!part || !pattern || !part_surely_fits(part, pattern, !*rule || !rule[1]))
			return false;
	}
	return true;
}

static bool part_may_fit(const char *part, const char *pattern)
{
	static const char *const readings[] = { "", ";", ";?#" };

	for (size_t i = 0; i < ARRAY_SIZE(readings); i++)
		if (part_fits(part, bare_len(part, readings[i]), pattern, bare_len(pattern, ""),
			      strncasecmp))
			return true;
	return false;
}

/* Each is split at the slashes that it has, and then its parts are decoded. */
static bool parts_may_fit(const char *path, const char *rule)
{
	while (*(rule += strspn(rule, "/"))) {
		path += strspn(path, "/");

		size_t len = strcspn(path, "/"), rule_len = strcspn(rule, "/");
		autofree char *part = decoded_fully(path, len),
			      *pattern = decoded_fully(rule, rule_len);

		if (!part || !pattern || !part_may_fit(part, pattern))
			return false;
		path += len;
		rule += rule_len;
	}
	return true;
}

bool path_may_be_under(const char *path, const char *rule)
{
	autofree char *plain = decoded_fully(path, strlen(path));
	autofree char *wanted = decoded_fully(rule, strlen(rule));

	return !plain || parts_may_fit(path, rule) || (wanted && parts_may_fit(plain, wanted));
}
