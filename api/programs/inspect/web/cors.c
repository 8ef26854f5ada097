/*
 * A page's request to another origin, judged as in the Fetch standard. A hosted port's token is
 * left out, since no browser could send it with a preflight.
 */
#include "api/programs/inspect/web/head.h"
#include "api/programs/inspect/web/lists.h"
#include "api/programs/inspect/web/page_request.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define ALLOW "access-control-allow-"

/* Fetches the head and shows it. It concludes the report if it gives false. */
static bool ask(struct site *site, const char *method, const char *const lines[], struct head *head)
{
	json_t *report = site->inspection->report, *shown, *value;
	const char *name;

	if (!head_fetch(site, method, lines, head))
		return false;
	shown = json_object();
	json_object_foreach(head->headers, name, value)
		if (text_after(name, "access-control-") || text_equal(name, "vary"))
			json_object_set(shown, name, value);
	report_add(report, "status", json_integer(head->status));
	report_add(report, "headers", shown);
	return true;
}

/* The standard's "CORS check". */
static int check_origin(const struct page_request *request, const char *origin,
			const struct head *head, struct error *err)
{
	const char *allowed = text_field(head->headers, ALLOW "origin");

	if (!*allowed)
		return error_set(err, 0, "there is no Access-Control-Allow-Origin");
	if (text_equal(allowed, "*") && request->has_credentials)
		return error_set(
			err, 0,
			"Access-Control-Allow-Origin is *, which does not count with credentials");
	if (!text_equal(allowed, "*") && !text_equal(allowed, origin))
		return error_set(err, 0, "Access-Control-Allow-Origin is %.200s, and not %s",
				 allowed, origin);
	if (request->has_credentials &&
	    !text_equal(text_field(head->headers, ALLOW "credentials"), "true"))
		return error_set(err, 0, "credentials need Access-Control-Allow-Credentials: true");
	return 0;
}

static bool allows_any(const struct page_request *request, const char *list)
{
	return !request->has_credentials && list_has(list, "*", strcmp);
}

static int check_preflight(const struct page_request *request, const struct head *head,
			   struct error *err)
{
	const char *methods = text_field(head->headers, ALLOW "methods");
	const char *headers = text_field(head->headers, ALLOW "headers");
	autofree char *names = xstrdup(request->unsafe_headers);

	if (head->status >= 300)
		return error_set(err, 0, "the preflight gets the status %ld, and needs one of 2xx",
				 head->status);
	if (check_origin(request, request->origin, head, err) < 0)
		return -1;
	if (!list_is_of_tokens(methods) || !list_is_of_tokens(headers))
		return error_set(err, 0, "Access-Control-Allow-%s is no list of names with commas",
				 list_is_of_tokens(methods) ? "Headers" : "Methods");
	if (!method_is_safelisted(request->method) && !list_has(methods, request->method, strcmp) &&
	    !allows_any(request, methods))
		return error_set(err, 0, "Access-Control-Allow-Methods does not have %s",
				 request->method);
	for (char *rest, *name = strtok_r(names, ",", &rest); name;
	     name = strtok_r(NULL, ",", &rest))
		if (!list_has(headers, name, strcasecmp) &&
		    (text_equal(name, "authorization") || !allows_any(request, headers)))
			return error_set(err, 0, "Access-Control-Allow-Headers does not have %s",
					 name);
	return 0;
}

static int send_preflight(struct site *site, const struct page_request *request)
{
	json_t *report = site->inspection->report;
	autofree char *origin = xasprintf("Origin: %s", request->origin);
	autofree char *method = xasprintf("Access-Control-Request-Method: %s", request->method);
	autofree char *names =
		*request->unsafe_headers
			? xasprintf("Access-Control-Request-Headers: %s", request->unsafe_headers)
			: NULL;
	autohead struct head head = { 0 };
	struct error fault;

	if (!ask(site, "OPTIONS", (const char *const[]){ origin, method, names, NULL }, &head))
		return 0;
	if (check_preflight(request, &head, &fault) < 0)
		return report_conclude(report, NEGATIVE, "%s", fault.text);
	return report_conclude(report, POSITIVE, "the preflight lets a page of %s send this %s",
			       request->origin, request->method);
}

/* Inspections only read, so a GET stands in for a POST. Gives the next URL, or concludes. */
static char *send_simple(struct site *site, const struct page_request *request, const char *origin)
{
	json_t *report = site->inspection->report;
	bool stands_in = text_equal(request->method, "POST");
	const char *remark = stands_in ? "; a GET stood in for the POST" : "";
	autofree char *line = xasprintf("Origin: %s", origin);
	autohead struct head head = { 0 };
	struct error fault;
	char *next = NULL;

	if (!ask(site, stands_in ? "GET" : request->method, (const char *const[]){ line, NULL },
		 &head))
		return NULL;

	bool is_readable = check_origin(request, origin, &head, &fault) == 0;

	if (!is_readable && stands_in && head.status >= 400)
		report_conclude(report, PROBE_FAILED,
				"this POST needs no preflight, and the GET in its place gets the "
				"status %ld, which shows nothing",
				head.status);
	else if (!is_readable)
		report_conclude(
			report, NEGATIVE,
			"it is sent with no preflight, but the page cannot read the answer: %s%s",
			fault.text, remark);
	else if (!head_is_redirect(&head) || !json_object_get(head.headers, "location"))
		report_conclude(report, POSITIVE,
				"it needs no preflight, and a page of %s can read the answer%s",
				request->origin, remark);
	else if (!(next = head_location(site, &head)))
		report_conclude(report, NEGATIVE, "a redirect has no usable Location");
	return next;
}

static int follow_simple(struct site *first, const struct page_request *request,
			 const char *first_origin)
{
	json_t *report = first->inspection->report;
	autofree char *url = send_simple(first, request, request->origin);
	bool has_left = false;
	struct error err;

	for (unsigned redirects = 0; url && redirects < REDIRECTS_MAX; redirects++) {
		autofree char *target = origin_of(url);
		autosite struct site site = { 0 };

		if (site_open(&site, first->inspection, url, &err) < 0)
			return report_conclude(report, PROBE_FAILED,
					       "the last redirect was not followed: %s", err.text);
		/* From a redirect to another origin on, browsers keep the page's to themselves. */
		has_left |= !text_equal(target, first_origin);
		free(url);
		url = send_simple(&site, request, has_left ? "null" : request->origin);
	}
	return url ? report_conclude(report, NEGATIVE, TOO_MANY_REDIRECTS) : 0;
}

int inspect_cors(struct inspection *inspection, struct error *err)
{
	const char *url = text_field(inspection->input, "url");
	autopagerequest struct page_request request = page_request_read(inspection->input);
	autofree char *target = origin_of(url);
	autosite struct site site = { 0 };
	json_t *report = inspection->report;
	bool is_simple = method_is_safelisted(request.method) && !*request.unsafe_headers;

	if (site_open(&site, inspection, url, err) < 0)
		return -1;
	report_add(report, "preflight", json_false());
	if (method_is_forbidden(request.method))
		return report_conclude(report, NEGATIVE, "no browser lets a page send %s",
				       request.method);
	if (text_equal(target, request.origin))
		return report_conclude(
			report, POSITIVE,
			"the URL is of the page's own origin, so CORS does not apply");
	report_add(report, "preflight", json_boolean(!is_simple));
	return is_simple ? follow_simple(&site, &request, target) : send_preflight(&site, &request);
}
