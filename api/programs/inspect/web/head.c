#include "api/programs/inspect/web/head.h"

#include "api/programs/inspect/web/lists.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define HEAD_MAX (64 * KIB)
#define LOCATION_MAX (8 * KIB)

static void add_header(json_t *headers, char *line)
{
	const char *name = text_lowered(strsep(&line, ":"));

	if (!line || !text_is_name(name, SIZE_MAX, TOKEN_SIGNS))
		return;

	const char *before = json_string_value(json_object_get(headers, name));
	autofree char *value =
		xasprintf("%s%s%s", before ?: "", before ? ", " : "", text_trimmed(line));

	json_object_set_new(headers, name, json_from_text(value));
}

/* Giving 0 ends the transfer. */
static size_t on_line(char *data, size_t one, size_t len, void *context)
{
	struct head *head = context;
	autofree char *line = xstrndup(data, len);
	const char *space = strchr(line, ' ');

	if ((head->len += len) > HEAD_MAX)
		return 0;
	if (text_after(line, "HTTP/") && space) {
		head->status = strtol(space, NULL, 10);
		json_object_clear(head->headers);
	} else if (line[strspn(line, "\r\n")]) {
		add_header(head->headers, line);
	} else {
		head->is_complete = head->status >= 200;
	}
	return head->is_complete ? 0 : len;
}

static size_t refuse_body(char *data, size_t one, size_t len, void *context)
{
	return 0;
}

bool head_fetch(struct site *site, const char *method, const char *const lines[], struct head *head)
{
	struct curl_slist *headers = NULL;

	while (*lines)
		headers = curl_slist_append(headers, *lines++);
	head->headers = json_object();
	curl_easy_setopt(site->curl, CURLOPT_CUSTOMREQUEST, method);
	curl_easy_setopt(site->curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(site->curl, CURLOPT_HEADERFUNCTION, on_line);
	curl_easy_setopt(site->curl, CURLOPT_HEADERDATA, head);
	curl_easy_setopt(site->curl, CURLOPT_WRITEFUNCTION, refuse_body);
	if (site_reach(site) && !head->is_complete)
		report_conclude(
			site->inspection->report, PROBE_FAILED, "the answer of %s %s", site->host,
			head->len > HEAD_MAX ? "has more than 64 KiB of headers" : "is incomplete");
	curl_slist_free_all(headers);
	if (!head->is_complete || (head->status != 429 && head->status != 503))
		return head->is_complete;
	report_conclude(
		site->inspection->report, PROBE_FAILED,
		"%s is busy or limits requests, and answers with the status %ld; try again later",
		site->host, head->status);
	return false;
}

bool head_is_redirect(const struct head *head)
{
	return (head->status >= 301 && head->status <= 303) || head->status == 307 ||
	       head->status == 308;
}

char *head_location(struct site *site, const struct head *head)
{
	const char *location = text_field(head->headers, "location");
	char *url = NULL;

	if (*location && strlen(location) <= LOCATION_MAX &&
	    curl_url_set(site->url, CURLUPART_URL, location,
			 CURLU_NON_SUPPORT_SCHEME | CURLU_ALLOW_SPACE) == CURLUE_OK)
		curl_url_get(site->url, CURLUPART_URL, &url, CURLU_URLENCODE);
	return url;
}

void head_free(struct head *head)
{
	json_decref(head->headers);
}

char *head_token_line(const struct site *site)
{
	return json_is_string(site->own)
		       ? xasprintf("X-Sandboxer-Token: %s", json_string_value(site->own))
		       : NULL;
}

const char *head_method(const struct inspection *inspection)
{
	return text_equal(text_field(inspection->input, "method"), "HEAD") ? "HEAD" : "GET";
}
