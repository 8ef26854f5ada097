/* The grammar of an SPF record: RFC 7208, section 12. */
#include <arpa/inet.h>
#include <regex.h>

#include "api/programs/inspect/mail/mail_records.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define MACRO "%(\\{[slodiphv][0-9]*r?[-.+,/_=]*\\}|[%_-])"
#define MACRO_STRING "(" MACRO "|[!-$&-~])*"
#define TOP_LABEL "([a-z0-9]*[a-z][a-z0-9]*|[a-z0-9]+-[a-z0-9-]*[a-z0-9])"
#define DOMAIN MACRO_STRING "(\\." TOP_LABEL "\\.?|" MACRO ")"
#define IPV4_LENGTH "/([12]?[0-9]|3[0-2])"
#define IPV6_LENGTH "/([1-9]?[0-9]|1[01][0-9]|12[0-8])"
#define HOSTS "^(:" DOMAIN ")?(" IPV4_LENGTH ")?(/" IPV6_LENGTH ")?$"

/* What may follow a term's name. Modifiers end with "=", and the last stands for unknown ones. */
static const struct {
	const char *name, *pattern;
} forms[] = {
	{ "all", "^$" },
	{ "include", "^:" DOMAIN "$" },
	{ "a", HOSTS },
	{ "mx", HOSTS },
	{ "ptr", "^(:" DOMAIN ")?$" },
	{ "ip4", "^:[0-9.]+(" IPV4_LENGTH ")?$" },
	{ "ip6", "^:[0-9a-f:.]+(" IPV6_LENGTH ")?$" },
	{ "exists", "^:" DOMAIN "$" },
	{ "redirect=", "^=" DOMAIN "$" },
	{ "exp=", "^=" DOMAIN "$" },
	{ "=", "^=" MACRO_STRING "$" },
};

static bool has_form(const char *name, const char *rest)
{
	static regex_t compiled[ARRAY_SIZE(forms)];
	static bool is_compiled[ARRAY_SIZE(forms)];
	autofree char *wanted = xasprintf("%s%s", name, *rest == '=' ? "=" : "");
	size_t i = 0;

	while (i < ARRAY_SIZE(forms) - 1 && !text_equal(forms[i].name, wanted))
		i++;
	if (!is_compiled[i])
		is_compiled[i] = regcomp(&compiled[i], forms[i].pattern,
					 REG_EXTENDED | REG_ICASE | REG_NOSUB) == 0;
	return is_compiled[i] && regexec(&compiled[i], rest, 0, NULL, 0) == 0;
}

static bool is_address(const char *range, int family)
{
	autofree char *text = xstrndup(range, strcspn(range, "/"));
	struct in6_addr address;

	return inet_pton(family, text, &address) == 1;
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

	if (*name < 'a' || !text_is_name(name, SIZE_MAX, "-_.") || !has_form(name, rest) ||
	    (is_modifier ? !!sign
			 : text_after(name, "ip") &&
				   !is_address(rest + 1, name[2] == '4' ? AF_INET : AF_INET6)))
		return NULL;
	return json_pack("{ss* ss ss*}", "qualifier",
			 is_modifier ? NULL : qualifiers[sign ? sign - signs : 0], "name", name,
			 "value", text_or_null(rest + (*rest == ':' || is_modifier)));
}

json_t *spf_read_terms(const char *record, struct error *err)
{
	autofree char *copy = xstrdup(record + strcspn(record, " "));
	autojson json_t *terms = json_array();
	unsigned redirects = 0, explanations = 0;

	for (char *rest, *text = strtok_r(copy, " ", &rest); text;
	     text = strtok_r(NULL, " ", &rest)) {
		json_t *term = read_term(text);

		if (json_array_append_new(terms, term) < 0) {
			error_set(err, 0, "\"%.100s\" is no valid term", text);
			return NULL;
		}
		redirects += text_equal(text_field(term, "name"), "redirect");
		explanations += text_equal(text_field(term, "name"), "exp");
	}
	if (redirects <= 1 && explanations <= 1)
		return json_incref(terms);
	error_set(err, 0, "\"%s\" comes twice", redirects > 1 ? "redirect" : "exp");
	return NULL;
}
