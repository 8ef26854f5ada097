/*
 * sbx-courier: the part of sbxd that delivers one webhook, so that a stranger's answer is parsed
 * outside the daemon. It reads {"url", "headers", "body", "rules"} and prints a line with
 * {"result": {"status", "retryAfter"}} or {"error"}.
 */
#include <stdio.h>

#include "api/programs/common/guard.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/fields.h"
#include "lib/base/version.h"
#include "lib/home/home.h"
#include "lib/net/destination.h"

#define DEADLINE_SECONDS 15L

/* The status is all that is wanted, so the first byte of a body ends the transfer. */
static size_t refuse_body(char *data, size_t one, size_t len, void *context)
{
	return 0;
}

static json_t *post(const char *url, const json_t *lines, const char *body, const json_t *rules)
{
	const char *certificates = nonempty_variable("SSL_CERT_FILE");
	struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
	struct guard guard = { .rules = rules };
	CURL *curl = curl_easy_init();
	curl_off_t retry_after = 0;
	long status = 0;

	for (size_t i = 0; i < json_array_size(lines); i++)
		headers = curl_slist_append(headers, json_string_value(json_array_get(lines, i)));
	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "sandboxer/" SANDBOXER_VERSION);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, DEADLINE_SECONDS);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, refuse_body);
	if (certificates)
		curl_easy_setopt(curl, CURLOPT_CAINFO, certificates);
	guard_install(&guard, curl);

	CURLcode code = curl_easy_perform(curl);

	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
	if (status)
		return json_pack("{s{si sI}}", "result", "status", (int)status, "retryAfter",
				 (json_int_t)MAX(retry_after, 0));
	/* Never libcurl's detailed message, since a URL may hold a secret. */
	return json_pack("{ss}", "error",
			 guard.has_refused ? DESTINATION_REFUSED : curl_easy_strerror(code));
}

int main(void)
{
	autobuffer struct buffer text = { 0 };
	autojson json_t *request = isatty(STDIN_FILENO) || read_to_end(STDIN_FILENO, &text, MIB) < 0
					   ? NULL
					   : json_loads(buffer_text(&text), 0, NULL);
	json_t *headers, *rules;
	const char *url, *body;

	if (json_unpack(request, "{ss so ss so}", "url", &url, "headers", &headers, "body", &body,
			"rules", &rules) < 0) {
		fputs("sbx-courier: this is a part of sbxd, which starts it\n", stderr);
		return 2;
	}
	/* libcurl waits for a look-up that is stuck even after its own deadline. */
	alarm(DEADLINE_SECONDS + 1);

	autojson json_t *outcome = post(url, headers, body, rules);

	json_dumpf(outcome, stdout, JSON_COMPACT);
	putchar('\n');
	return 0;
}
