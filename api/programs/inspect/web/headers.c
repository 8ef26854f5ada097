/* A site's status and security headers. */
#include "api/programs/inspect/web/head.h"
#include "api/programs/inspect/web/protections.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define HSTS "strict-transport-security"
#define POLICY "content-security-policy"
#define NO_SNIFFING "x-content-type-options"
#define FRAMING "x-frame-options"
#define REFERRER "referrer-policy"

static const char *const security_headers[] = {
	HSTS,
	POLICY,
	NO_SNIFFING,
	FRAMING,
	REFERRER,
	"permissions-policy",
	"cross-origin-opener-policy",
	"cross-origin-embedder-policy",
	"cross-origin-resource-policy",
};

static json_t *find_missing(const struct site *site, const json_t *headers)
{
	const char *policy = text_field(headers, POLICY);
	/* Browsers ignore it over plain HTTP. */
	bool has_hsts = site->is_https && protects_transport(text_field(headers, HSTS));

	return json_pack(
		"[s*s*s*s*s*]", has_hsts ? NULL : HSTS, protects_content(policy) ? NULL : POLICY,
		protects_from_sniffing(text_field(headers, NO_SNIFFING)) ? NULL : NO_SNIFFING,
		protects_from_frames(policy, text_field(headers, FRAMING)) ? NULL : FRAMING,
		protects_referrer(text_field(headers, REFERRER)) ? NULL : REFERRER);
}

int inspect_headers(struct inspection *inspection, struct error *err)
{
	json_t *report = inspection->report;
	autosite struct site site = { 0 };
	autohead struct head head = { 0 };

	if (site_open(&site, inspection, text_field(inspection->input, "url"), err) < 0)
		return -1;

	autofree char *token = head_token_line(&site);

	if (!head_fetch(&site, head_method(inspection), (const char *const[]){ token, NULL },
			&head))
		return 0;

	json_t *present = json_object(), *missing = find_missing(&site, head.headers);

	for (size_t i = 0; i < ARRAY_SIZE(security_headers); i++)
		json_object_set(present, security_headers[i],
				json_object_get(head.headers, security_headers[i]));
	/* A session that the site opens for us is nobody else's business. */
	if (json_object_get(head.headers, "set-cookie"))
		json_object_set_new(head.headers, "set-cookie", json_string("(hidden)"));
	report_add(report, "status", json_integer(head.status));
	report_add(report, "securityHeaders", present);
	report_add(report, "missing", missing);
	report_add(report, "headers", json_incref(head.headers));
	if (head.status >= 400)
		return report_conclude(report, NEGATIVE, "it answers with the status %ld",
				       head.status);
	if (json_array_size(missing))
		return report_conclude(
			report, NEGATIVE,
			"it answers %ld, with %zu of 5 security headers missing or without effect",
			head.status, json_array_size(missing));
	return report_conclude(report, POSITIVE, "it answers %ld, with all 5 security headers",
			       head.status);
}
