#include <arpa/inet.h>

#include "api/inspect/tool/mail_records.h"
#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/text.h"

#define LOOKUPS_MAX 10

static bool is_length(const char *text, unsigned max)
{
	uint64_t bits;

	return !text || text_to_number(text, max, &bits);
}

/* rest is what follows a mechanism's name. */
static bool is_range(const char *rest, int family)
{
	autofree char *copy = xstrdup(text_after(rest, ":") ?: "");
	char *length = copy;
	struct in6_addr address;

	return inet_pton(family, strsep(&length, "/"), &address) == 1 &&
	       is_length(length, family == AF_INET ? 32 : 128);
}

/* A name with a dot, or one that a macro makes. */
static bool is_domain(const char *text)
{
	return text && text_is_name(text, SIZE_MAX, "-_.%{}+,/=") && strpbrk(text, ".%");
}

/* [:DOMAIN][/IPV4_LENGTH][//IPV6_LENGTH] */
static bool is_domain_with_lengths(const char *rest)
{
	autofree char *copy = xstrdup(rest);
	char *ipv6 = strstr(copy, "//"), *ipv4 = copy;

	if (ipv6)
		*ipv6 = '\0';
	strsep(&ipv4, "/");
	return (!*copy || is_domain(text_after(copy, ":"))) && is_length(ipv4, 32) &&
	       is_length(ipv6 ? ipv6 + 2 : NULL, 128);
}

static bool is_mechanism(const char *name, const char *rest)
{
	if (text_equal(name, "all"))
		return !*rest;
	if (text_equal(name, "ip4") || text_equal(name, "ip6"))
		return is_range(rest, name[2] == '4' ? AF_INET : AF_INET6);
	if (text_equal(name, "a") || text_equal(name, "mx"))
		return is_domain_with_lengths(rest);
	if (text_equal(name, "ptr") && !*rest)
		return true;
	return (text_equal(name, "include") || text_equal(name, "exists") ||
		text_equal(name, "ptr")) &&
	       is_domain(text_after(rest, ":"));
}

/* A modifier has no qualifier. NULL for a term that is not valid. */
static json_t *read_term(const char *term)
{
	static const char signs[] = "+-~?", *const qualifiers[] = { "pass", "fail", "softfail",
								    "neutral" };
	const char *sign = strchr(signs, *term), *start = term + !!sign;
	const char *rest = start + strcspn(start, ":/=");
	autofree char *name = text_lowered(xstrndup(start, rest - start));
	bool is_modifier = *rest == '=';
	bool names_domain = text_equal(name, "redirect") || text_equal(name, "exp");

	if (is_modifier ? sign || !text_is_name(name, SIZE_MAX, "-_.") ||
				  (names_domain && !is_domain(rest + 1))
			: !is_mechanism(name, rest))
		return NULL;
	return json_pack("{ss* ss ss*}", "qualifier",
			 is_modifier ? NULL : qualifiers[sign ? sign - signs : 0], "name", name,
			 "value", text_or_null(rest + (*rest == ':' || is_modifier)));
}

static bool needs_lookup(const json_t *term)
{
	const char *name = text_field(term, "name");

	if (!json_object_get(term, "qualifier"))
		return text_equal(name, "redirect");
	return !text_equal(name, "all") && !text_after(name, "ip");
}

int spf_judge(json_t *report, const char *record)
{
	autofree char *copy = xstrdup(record + strcspn(record, " "));
	json_t *terms = json_array();
	const char *others = NULL;
	unsigned lookups = 0, redirects = 0;

	report_add(report, "terms", terms);
	for (char *rest, *text = strtok_r(copy, " ", &rest); text;
	     text = strtok_r(NULL, " ", &rest)) {
		json_t *term = read_term(text);

		if (json_array_append_new(terms, term) < 0)
			return report_conclude(
				report, NEGATIVE,
				"\"%.100s\" is no valid term, so receivers discard the record",
				text);
		/* Nothing after "all" is looked at. */
		lookups += !others && needs_lookup(term);
		redirects += text_equal(text_field(term, "name"), "redirect");
		if (!others && text_equal(text_field(term, "name"), "all"))
			others = text_or_null(text_field(term, "qualifier"));
	}
	report_add(report, "lookups", json_integer(lookups));
	report_add(report, "otherSenders", json_string(others ?: redirects ? NULL : "neutral"));
	if (redirects > 1)
		return report_conclude(report, NEGATIVE,
				       "\"redirect\" comes twice, so receivers discard the record");
	if (lookups > LOOKUPS_MAX)
		return report_conclude(report, NEGATIVE,
				       "it needs %u look-ups, and receivers give up after %d",
				       lookups, LOOKUPS_MAX);
	if (others && text_equal(others, "pass"))
		return report_conclude(report, NEGATIVE,
				       "with \"+all\", it lets anybody send in this domain's name");
	return report_conclude(report, POSITIVE, "there is one SPF record, and it is well-formed");
}
