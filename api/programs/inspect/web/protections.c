#include "api/programs/inspect/web/protections.h"

#include "api/programs/inspect/web/lists.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fields.h"
#include "lib/base/text.h"

#define BLANKS " \t"
#define ANCESTORS "frame-ancestors"
#define SCRIPT_SOURCES "default-src,script-src,script-src-elem"
#define SOURCE_LISTS                                                                     \
	SCRIPT_SOURCES                                                                   \
	",base-uri,child-src,connect-src,font-src,form-action,frame-ancestors,"          \
	"frame-src,img-src,manifest-src,media-src,object-src,script-src-attr,style-src," \
	"style-src-attr,style-src-elem,worker-src"
#define SWITCHES "block-all-mixed-content,sandbox,upgrade-insecure-requests"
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

	return list_has("http:,https:,ws:,wss:", source, strcmp) ||
	       (*host == '*' && strchr(":/", host[1]));
}

/* values is what strtok_r has left of the directive. */
static bool restricts(const char *name, char *values)
{
	bool has_any_host = false, ignores_hosts = false, names_script = false;

	for (const char *value; (value = strtok_r(NULL, BLANKS, &values));) {
		has_any_host |= matches_any_host(value);
		ignores_hosts |= text_equal(value, "'strict-dynamic'");
		names_script |= text_equal(value, "'script'");
	}
	if (text_equal(name, "require-trusted-types-for"))
		return names_script;
	if (list_has(SOURCE_LISTS ",trusted-types", name, strcmp))
		return !has_any_host || (ignores_hosts && list_has(SCRIPT_SOURCES, name, strcmp));
	return list_has(SWITCHES, name, strcmp);
}

struct effect {
	bool restricts, names_ancestors, restricts_ancestors;
};

/* Of a directive that comes twice in a policy, the first counts. */
static void add_policy(struct effect *effect, char *policy)
{
	autojson json_t *seen = json_object();

	for (char *directive, *rest; (directive = strsep(&policy, ";"));) {
		const char *name = strtok_r(directive, BLANKS, &rest);

		if (!name || json_object_get(seen, name))
			continue;
		json_object_set_new(seen, name, json_true());

		bool is_strict = restricts(name, rest), is_ancestors = text_equal(name, ANCESTORS);

		effect->restricts |= is_strict;
		effect->names_ancestors |= is_ancestors;
		effect->restricts_ancestors |= is_ancestors && is_strict;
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
	return effect_of(policies).restricts;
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
