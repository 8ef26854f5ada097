#include "api/programs/inspect/web/site.h"

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/version.h"
#include "lib/home/home.h"
#include "lib/net/destination.h"

static char *part_of(const struct site *site, CURLUPart part)
{
	char *text = NULL;

	curl_url_get(site->url, part, &text, CURLU_DEFAULT_PORT);
	return text;
}

static int parse(struct site *site, const char *url, struct error *err)
{
	CURLUcode code = curl_url_set(site->url, CURLUPART_URL, url, CURLU_DISALLOW_USER);
	autofree char *scheme = part_of(site, CURLUPART_SCHEME);

	if (code == CURLUE_USER_NOT_ALLOWED)
		return error_set(
			err, 0,
			"the URL has a user or a password, and inspections sign in nowhere");
	if (code || !(text_equal(scheme, "http") || text_equal(scheme, "https")))
		return error_set(err, 0, "the URL is no valid one of http or https");
	site->is_https = text_equal(scheme, "https");
	site->host = text_lowered(part_of(site, CURLUPART_HOST));
	site->port = part_of(site, CURLUPART_PORT);
	if (text_equal(site->port, "25") || text_equal(site->port, "465") ||
	    text_equal(site->port, "587"))
		return error_set(err, 0, "port %s is for mail, which inspections stay away from",
				 site->port);
	return 0;
}

/* No name is looked up: the connection goes to the node's own proxy, and so needs no certificate.
 */
static void lead_to_proxy(struct site *site)
{
	autofree char *route = xasprintf("::%s", text_field(site->inspection->node, "proxy"));

	site->route = curl_slist_append(NULL, route);
	curl_easy_setopt(site->curl, CURLOPT_CONNECT_TO, site->route);
	curl_easy_setopt(site->curl, CURLOPT_PROXY, "");
	curl_easy_setopt(site->curl, CURLOPT_SSL_VERIFYPEER, 0L);
	curl_easy_setopt(site->curl, CURLOPT_SSL_VERIFYHOST, 0L);
}

static void choose_issuers(CURL *curl, const char *given)
{
	const char *file = nonempty_variable("SSL_CERT_FILE");
	autofree char *copy = xstrdup(given);

	if (*given) {
		curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB,
				 &((struct curl_blob){ copy, strlen(copy), CURL_BLOB_COPY }));
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	if (*given || file)
		curl_easy_setopt(curl, CURLOPT_CAINFO, *given ? NULL : file);
}

int site_open(struct site *site, struct inspection *inspection, const char *url, struct error *err)
{
	json_t *node = inspection->node;
	CURL *curl = curl_easy_init();

	*site = (struct site){ inspection, curl_url(),
			       .guard.rules = json_object_get(node, "rules"), .curl = curl };
	if (parse(site, url, err) < 0)
		return -1;
	if (site->is_https && atoi(site->port) == number_field(node, "httpsPort"))
		site->own = json_object_get(json_object_get(node, "ownHosts"), site->host);
	curl_easy_setopt(curl, CURLOPT_CURLU, site->url);
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "sandboxer-inspect/" SANDBOXER_VERSION);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, site->failure);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
			 (long)MAX(clock_ms_until(inspection->deadline_ns), 1));
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_QUICK_EXIT,
			 1L); /* do not wait for a look-up that is stuck */
	if (site->own) {
		lead_to_proxy(site);
		return 0;
	}
	choose_issuers(curl, text_field(inspection->input, "ca"));
	guard_install(&site->guard, curl);
	return 0;
}

void site_close(struct site *site)
{
	curl_easy_cleanup(site->curl);
	curl_slist_free_all(site->route);
	curl_url_cleanup(site->url);
	curl_free(site->host);
	curl_free(site->port);
}

/* Then not even a name is looked up. */
static bool is_cut_off(const struct site *site)
{
	const json_t *rules = site->guard.rules;

	return !site->own && json_is_true(json_object_get(rules, "offline")) &&
	       !json_array_size(json_object_get(rules, "allowed"));
}

bool site_reach(struct site *site)
{
	CURLcode code = is_cut_off(site) ? CURLE_COULDNT_CONNECT : curl_easy_perform(site->curl);

	if (code == CURLE_OK || code == CURLE_WRITE_ERROR)
		return true;
	/* The details can name the address that was tried. */
	if (site->own || site->guard.has_refused)
		*site->failure = '\0';
	report_conclude(site->inspection->report, PROBE_FAILED, "%s was not reached: %s", site->host,
			is_cut_off(site) ? "the node is offline"
			: code == CURLE_COULDNT_CONNECT && site->guard.has_refused
				? DESTINATION_REFUSED
				: text_or_null(site->failure) ?: curl_easy_strerror(code));
	return false;
}
