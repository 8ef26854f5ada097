#include "api/programs/inspect/web/page_request.h"

#include <ctype.h>
#include <curl/curl.h>

#include "api/programs/inspect/web/lists.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define SAFE_VALUE_MAX 128
#define DIGITS "0123456789"
#define UNSAFE_SIGNS "\"():<>?@[\\]{}"
#define FORM_TYPES "application/x-www-form-urlencoded,multipart/form-data,text/plain"
#define FORBIDDEN_HEADERS                                                                         \
	"accept-charset,accept-encoding,access-control-request-headers,"                          \
	"access-control-request-method,connection,content-length,cookie,cookie2,date,dnt,expect," \
	"host,keep-alive,origin,referer,set-cookie,te,trailer,transfer-encoding,upgrade,via"
#define METHOD_HEADERS "x-http-method,x-http-method-override,x-method-override"

bool method_is_forbidden(const char *method)
{
	return list_has("CONNECT,TRACE,TRACK", method, strcasecmp);
}

bool method_is_safelisted(const char *method)
{
	return list_has("GET,HEAD,POST", method, strcmp);
}

/* PATCH is not among them, so "patch" is another method. */
static char *normal_method(const char *given)
{
	char *method = xstrdup(given);

	if (list_has("DELETE,GET,HEAD,OPTIONS,POST,PUT", method, strcasecmp))
		for (char *letter = method; *letter; letter++)
			*letter = toupper((uint8_t)*letter);
	return method;
}

char *origin_of(const char *url)
{
	CURLU *parsed = curl_url();
	autofree char *scheme = NULL, *host = NULL, *port = NULL;

	if (strstr(url, "://") && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK) {
		curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0);
		curl_url_get(parsed, CURLUPART_HOST, &host, 0);
		curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_NO_DEFAULT_PORT);
	}
	curl_url_cleanup(parsed);
	if (!scheme || !host || !text_after(scheme, "http"))
		return xstrdup(url);
	return text_lowered(xasprintf("%s://%s%s%s", scheme, host, port ? ":" : "", port ?: ""));
}

/* Browsers leave these out without a word. value may be NULL. */
static bool is_forbidden(const char *name, const char *value)
{
	return list_has(FORBIDDEN_HEADERS, name, strcmp) || text_after(name, "proxy-") ||
	       text_after(name, "sec-") ||
	       (value && list_has(METHOD_HEADERS, name, strcmp) && method_is_forbidden(value));
}

static bool is_simple_range(const char *value)
{
	const char *first = text_after(value, "bytes=") ?: "";
	const char *last = text_after(first + strspn(first, DIGITS), "-");

	return isdigit((uint8_t)*first) && last && !last[strspn(last, DIGITS)] &&
	       (!*last || strtoull(first, NULL, 10) <= strtoull(last, NULL, 10));
}

static bool is_form_type(const char *value)
{
	autofree char *essence = xstrndup(value, strcspn(value, ";"));

	return list_has(FORM_TYPES, text_trimmed(essence), strcasecmp);
}

/* Without a value, it has the usual one. Five of these cannot pass the limit of 1,024 bytes. */
static bool is_safelisted(const char *name, const char *value)
{
	if (!value)
		return list_has("accept,accept-language,content-language,range", name, strcmp);
	if (strlen(value) > SAFE_VALUE_MAX || strpbrk(value, UNSAFE_SIGNS))
		return false;
	if (list_has("accept-language,content-language", name, strcmp))
		return !*value || text_is_name(value, SIZE_MAX, " *,-.;=");
	return text_equal(name, "accept") ||
	       (text_equal(name, "range") && is_simple_range(value)) ||
	       (text_equal(name, "content-type") && is_form_type(value));
}

/* By name. Values of one name are joined, as fetch() does; a name alone gets null. */
static json_t *combine(const json_t *lines)
{
	json_t *headers = json_object();

	for (size_t i = 0; i < json_array_size(lines); i++) {
		autofree char *line = xstrdup(json_string_value(json_array_get(lines, i)) ?: "");
		char *value = line;
		const char *name = text_lowered(strsep(&value, ":"));
		const char *before = json_string_value(json_object_get(headers, name));

		value = value ? text_trimmed(value) : NULL;
		if (is_forbidden(name, value) || (before && !value))
			continue;
		json_object_set_new(
			headers, name,
			value ? json_sprintf("%s%s%s", before ?: "", before ? ", " : "", value)
			      : json_null());
	}
	return headers;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static char *find_unsafe_headers(const json_t *lines)
{
	autojson json_t *headers = combine(lines);
	autofree const char **names = xcalloc(json_object_size(headers) + 1, sizeof(*names));
	autobuffer struct buffer list = { 0 };
	const char *name;
	size_t count = 0;
	json_t *value;

	json_object_foreach(headers, name, value)
		if (!is_safelisted(name, json_string_value(value)))
			names[count++] = name;
	qsort(names, count, sizeof(*names), compare_names);
	for (size_t i = 0; i < count; i++)
		buffer_printf(&list, "%s%s", i ? "," : "", names[i]);
	return xstrdup(buffer_text(&list));
}

struct page_request page_request_read(const json_t *input)
{
	return (struct page_request){ origin_of(text_field(input, "origin")),
				      normal_method(text_or_null(text_field(input, "method"))
							    ?: "GET"),
				      find_unsafe_headers(json_object_get(input, "headers")),
				      json_is_true(json_object_get(input, "credentials")) };
}

void page_request_free(struct page_request *request)
{
	free(request->origin);
	free(request->method);
	free(request->unsafe_headers);
}
