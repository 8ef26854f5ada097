/* Following a URL's redirects, one hop at a time. */
#include "api/programs/inspect/web/head.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

struct trace {
	struct inspection *inspection;
	json_t *hops;
	char *url; /* the next one; NULL once the report is concluded */
	/* A token goes only where the caller has pointed, and never where a stranger leads. */
	json_t *first_own;
	bool was_https, has_downgraded;
};

static bool was_visited(const json_t *hops, const char *url)
{
	for (size_t i = 0; i < json_array_size(hops); i++)
		if (text_equal(text_field(json_array_get(hops, i), "url"), url))
			return true;
	return false;
}

/* Gives the next URL, or concludes the report. */
static char *follow(struct trace *trace, struct site *site, const struct head *head)
{
	json_t *report = trace->inspection->report;
	size_t redirects = json_array_size(trace->hops) - 1;
	char *next = NULL;

	if (!head_is_redirect(head))
		report_conclude(report,
				head->status < 400 && !trace->has_downgraded ? POSITIVE : NEGATIVE,
				"it ends with the status %ld after %zu redirect%s%s", head->status,
				redirects, redirects == 1 ? "" : "s",
				trace->has_downgraded ? ", and goes from https to http" : "");
	else if (!(next = head_location(site, head)))
		report_conclude(report, NEGATIVE, "a redirect has no usable Location");
	else if (was_visited(trace->hops, next))
		report_conclude(report, NEGATIVE, "the redirects form a loop");
	else if (redirects == REDIRECTS_MAX)
		report_conclude(report, NEGATIVE, TOO_MANY_REDIRECTS);
	else
		return next;
	free(next);
	return NULL;
}

static int take_hop(struct trace *trace, struct error *err)
{
	autofree char *url = trace->url;
	autosite struct site site = { 0 };
	autohead struct head head = { 0 };

	trace->url = NULL;
	if (site_open(&site, trace->inspection, url, err) < 0)
		return -1;
	if (!json_array_size(trace->hops))
		trace->first_own = site.own;
	if (site.own != trace->first_own)
		trace->first_own = NULL;

	autofree char *token = trace->first_own ? head_token_line(&site) : NULL;

	if (!head_fetch(&site, head_method(trace->inspection), (const char *const[]){ token, NULL },
			&head))
		return 0;
	trace->has_downgraded |= trace->was_https && !site.is_https;
	trace->was_https = site.is_https;
	json_array_append_new(trace->hops, json_pack("{so si sO*}", "url", json_from_text(url),
						     "status", (int)head.status, "location",
						     json_object_get(head.headers, "location")));
	trace->url = follow(trace, &site, &head);
	return 0;
}

int inspect_redirects(struct inspection *inspection, struct error *err)
{
	struct trace trace = { inspection, json_array(),
			       .url = strdup(text_field(inspection->input, "url")) };

	report_add(inspection->report, "hops", trace.hops);
	while (trace.url)
		if (take_hop(&trace, err) < 0)
			return json_array_size(trace.hops)
				       ? report_conclude(inspection->report, PROBE_FAILED,
							 "the last redirect was not followed: %s",
							 err->text)
				       : -1;
	return 0;
}
