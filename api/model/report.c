#include "api/model/report.h"

#include <stdarg.h>
#include <stdio.h>

#include "lib/base/clock.h"
#include "lib/base/fields.h"
#include "lib/base/text.h"

#define ONE_RESOLVER \
	"This is what the node's resolver answered, maybe from its cache. DNSSEC is not checked."
#define NO_MAIL "It does not show that mail is delivered, or that a mailbox exists."
#define NO_BROWSER                                                                             \
	"It does not show what a browser with other cookies, or at another address or behind " \
	"another firewall, sees."

static const struct {
	const char *kind, *limits[3];
} kinds[] = {
	{ "jwt-decode",
	  { "It does not show that the token is authentic, or that its issuer is trusted." } },
	{ "jwt-verify",
	  { "It does not show that the key is the issuer's.",
	    "The outcome is about the signature alone, and not about the times, the audience or "
	    "any other claim." } },
	{ "dns", { ONE_RESOLVER, NO_MAIL } },
	{ "spf",
	  { ONE_RESOLVER, NO_MAIL,
	    "No sender is judged, so names that depend on one are not looked up." } },
	{ "dmarc",
	  { ONE_RESOLVER, NO_MAIL,
	    "Parents are searched by DMARCbis' tree walk. Receivers that use a list of public "
	    "suffixes can choose another." } },
	{ "dkim",
	  { ONE_RESOLVER, NO_MAIL, "It does not show that any message is signed with this key." } },
	{ "headers",
	  { "It does not show that the site is secure.",
	    "It is one answer to one request, and a policy that is present may still be weak." } },
	{ "tls",
	  { "It does not show what other clients negotiate, or which issuers they trust.",
	    "Revocation is not checked." } },
	{ "redirects", { NO_BROWSER, "Redirects by scripts and meta tags are not seen." } },
	{ "cors",
	  { NO_BROWSER,
	    "A request that would follow a preflight is not sent, and its answer "
	    "needs CORS headers too.",
	    "Only CORS is judged, and not mixed content or the page's own security policy." } },
	{ "caller",
	  { "It does not show that this is the end user, and not a proxy, a gateway or an MCP "
	    "host.",
	    "Any client can write any header, Forwarded and X-Forwarded-For too." } },
};

json_t *report_new(const char *kind, const char *observed_from)
{
	char now[CLOCK_TEXT_SIZE];

	clock_format(clock_wall_ns(), now);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (text_equal(kinds[i].kind, kind))
			return json_pack("{ss ss ss ss s[s*s*s*]}", "outcome", "probe_failed",
					 "reason", "", "observedAt", now, "observedFrom",
					 observed_from, "limits", kinds[i].limits[0],
					 kinds[i].limits[1], kinds[i].limits[2]);
	return NULL;
}

int report_conclude(json_t *report, enum outcome outcome, const char *format, ...)
{
	static const char *const names[] = { "positive", "negative", "probe_failed" };
	char reason[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	report_add(report, "outcome", json_string(names[outcome]));
	report_add(report, "reason", json_from_text(reason));
	return 0;
}

void report_add(json_t *report, const char *name, json_t *value)
{
	if (value)
		json_object_set_new(report, name, value);
}
