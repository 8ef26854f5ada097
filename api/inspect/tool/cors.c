/* A CORS preflight, judged as in the Fetch standard. */
#include "api/inspect/tool/head.h"
#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/text.h"

#define ALLOW "access-control-allow-"

struct preflight {
	const char *origin, *method;
	const json_t *header_names;
	bool has_credentials;
};

static bool lists(const char *list, const char *wanted, int (*compare)(const char *, const char *))
{
	autofree char *copy = xstrdup(list);

	for (char *rest = copy, *item; (item = strsep(&rest, ","));)
		if (compare(text_trimmed(item), wanted) == 0)
			return true;
	return false;
}

static bool allows_any(const struct preflight *asked, const char *list)
{
	return !asked->has_credentials && lists(list, "*", strcmp);
}

static const char *find_refused_header(const struct preflight *asked, const char *allowed)
{
	for (size_t i = 0; i < json_array_size(asked->header_names); i++) {
		const char *name = json_string_value(json_array_get(asked->header_names, i)) ?: "";

		if (!lists(allowed, name, strcasecmp) &&
		    (strcasecmp(name, "Authorization") == 0 || !allows_any(asked, allowed)))
			return name;
	}
	return NULL;
}

static int judge(json_t *report, const struct preflight *asked, const struct head *head)
{
	const char *origin = text_field(head->headers, ALLOW "origin");
	const char *methods = text_field(head->headers, ALLOW "methods");
	const char *header = find_refused_header(asked, text_field(head->headers, ALLOW "headers"));

	if (head->status >= 300)
		return report_conclude(report, NEGATIVE,
				       "the preflight gets the status %ld, and needs one of 2xx",
				       head->status);
	if (!*origin)
		return report_conclude(report, NEGATIVE, "there is no Access-Control-Allow-Origin");
	if (text_equal(origin, "*") && asked->has_credentials)
		return report_conclude(
			report, NEGATIVE,
			"Access-Control-Allow-Origin is *, which does not count with credentials");
	if (!text_equal(origin, "*") && !text_equal(origin, asked->origin))
		return report_conclude(report, NEGATIVE,
				       "Access-Control-Allow-Origin is %.200s, and not %s", origin,
				       asked->origin);
	if (asked->has_credentials &&
	    !text_equal(text_field(head->headers, ALLOW "credentials"), "true"))
		return report_conclude(report, NEGATIVE,
				       "credentials need Access-Control-Allow-Credentials: true");
	if (!lists("GET,HEAD,POST", asked->method, strcmp) &&
	    !lists(methods, asked->method, strcmp) && !allows_any(asked, methods))
		return report_conclude(report, NEGATIVE,
				       "Access-Control-Allow-Methods does not have %s",
				       asked->method);
	if (header)
		return report_conclude(report, NEGATIVE,
				       "Access-Control-Allow-Headers does not have %s", header);
	return report_conclude(report, POSITIVE, "the preflight lets a page of %s send this %s",
			       asked->origin, asked->method);
}

static char *request_headers_line(const json_t *names)
{
	autobuffer struct buffer list = { 0 };

	for (size_t i = 0; i < json_array_size(names); i++)
		buffer_printf(&list, "%s%s", i ? "," : "",
			      json_string_value(json_array_get(names, i)) ?: "");
	return list.len ? xasprintf("Access-Control-Request-Headers: %s", text_lowered(list.data))
			: NULL;
}

/* A hosted port's token is left out, since no browser could send it with a preflight. */
int inspect_cors(struct inspection *inspection, struct error *err)
{
	json_t *input = inspection->input, *value;
	struct preflight asked = { text_field(input, "origin"),
				   text_or_null(text_field(input, "method")) ?: "GET",
				   json_object_get(input, "headers"),
				   json_is_true(json_object_get(input, "credentials")) };
	autofree char *origin = xasprintf("Origin: %s", asked.origin);
	autofree char *method = xasprintf("Access-Control-Request-Method: %s", asked.method);
	autofree char *names = request_headers_line(asked.header_names);
	autosite struct site site = { 0 };
	autohead struct head head = { 0 };
	const char *name;

	if (site_open(&site, inspection, text_field(input, "url"), err) < 0)
		return -1;
	if (!head_fetch(&site, "OPTIONS", (const char *const[]){ origin, method, names, NULL },
			&head))
		return 0;

	json_t *shown = json_object();

	json_object_foreach(head.headers, name, value)
		if (text_after(name, "access-control-") || text_equal(name, "vary"))
			json_object_set(shown, name, value);
	report_add(inspection->report, "status", json_integer(head.status));
	report_add(inspection->report, "headers", shown);
	return judge(inspection->report, &asked, &head);
}
