#include "api/programs/inspect/web/protections.h"

#include "api/programs/inspect/web/lists.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fields.h"
#include "lib/base/text.h"

#define BLANKS " \t"
#define ANCESTORS "frame-ancestors"
#define RESTRICTIONS                                                                               \
	"base-uri,block-all-mixed-content,child-src,connect-src,default-src,font-src,form-action," \
	"frame-src,img-src,manifest-src,media-src,object-src,require-trusted-types-for,sandbox,"   \
	"script-src,script-src-attr,script-src-elem,style-src,style-src-attr,style-src-elem,"      \
	"trusted-types,upgrade-insecure-requests,worker-src"
#define DISCREET_REFERRERS                                                       \
	"no-referrer,same-origin,origin,strict-origin,origin-when-cross-origin," \
	"strict-origin-when-cross-origin"
/* Both send the whole URL to other sites, which browsers do not by default. */
#define TELLING_REFERRERS "unsafe-url,no-referrer-when-downgrade"

/* RFC 6797: only the first header counts, no directive comes twice, and an age of 0 ends it. */
bool protects_transport(const char *header)
{
	autofree char *first = text_lowered(xstrndup(header, strcspn(header, ",")));
	autojson json_t *directives = json_object();

	for (char *rest = first, *value; (value = strsep(&rest, ";"));) {
		const char *name = text_trimmed(strsep(&value, "="));

		if (*name && json_object_get(directives, name))
			return false;
		json_object_set_new(directives, name,
				    json_from_text(value ? text_trimmed(value) : ""));
	}

	const char *age = text_field(directives, "max-age");
	bool is_quoted = *age == '"';
	size_t digits = strspn(age += is_quoted, "0123456789");

	return digits > strspn(age, "0") && text_equal(age + digits, is_quoted ? "\"" : "");
}

/* A scheme alone, or a host that is only a star. */
static bool matches_any_host(const char *source)
{
	const char *separator = strstr(source, "://"), *host = separator ? separator + 3 : source;

	return list_has("http:,https:", source, strcmp) || (*host == '*' && strchr(":/", host[1]));
}

struct effect {
	bool restricts, names_ancestors, restricts_ancestors;
};

/* Of a directive that comes twice in a policy, the first counts. */
static void add_policy(struct effect *effect, char *policy)
{
	bool has_ancestors = false;

	for (char *directive, *rest; (directive = strsep(&policy, ";"));) {
		const char *name = strtok_r(directive, BLANKS, &rest) ?: "", *source;

		effect->restricts |= list_has(RESTRICTIONS, name, strcmp);
		if (has_ancestors || !text_equal(name, ANCESTORS))
			continue;
		do
			source = strtok_r(NULL, BLANKS, &rest);
		while (source && !matches_any_host(source));
		effect->names_ancestors = has_ancestors = true;
		effect->restricts_ancestors |= !source;
	}
}

/* Commas separate policies, and browsers enforce each. */
static struct effect effect_of(const char *policies)
{
	autofree char *copy = text_lowered(xstrdup(policies));
	struct effect effect = { 0 };

	for (char *rest = copy; rest;)
		add_policy(&effect, strsep(&rest, ","));
	return effect;
}

bool protects_content(const char *policies)
{
	struct effect effect = effect_of(policies);

	return effect.restricts || effect.restricts_ancestors;
}

bool protects_from_sniffing(const char *options)
{
	autofree char *first = xstrndup(options, strcspn(options, ","));

	return list_has(first, "nosniff", strcasecmp);
}

/* HTML has browsers ignore X-Frame-Options where there is frame-ancestors. */
bool protects_from_frames(const char *policies, const char *options)
{
	struct effect effect = effect_of(policies);

	if (effect.names_ancestors)
		return effect.restricts_ancestors;
	return list_has(options, "deny", strcasecmp) || list_has(options, "sameorigin", strcasecmp);
}

/* The last value that browsers know counts. */
bool protects_referrer(const char *policy)
{
	autofree char *copy = xstrdup(policy);
	bool protects = false;

	for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
		item = text_trimmed(item);
		protects = list_has(DISCREET_REFERRERS, item, strcasecmp) ||
			   (protects && !list_has(TELLING_REFERRERS, item, strcasecmp));
	}
	return protects;
}
