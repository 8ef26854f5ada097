#include "api/programs/image/pull/reach.h"

#include <netdb.h>

#include "api/programs/image/pull/url.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fields.h"
#include "lib/base/text.h"
#include "lib/home/home.h"
#include "lib/net/destination.h"

/* host may be in brackets. NULL if it has none. */
static struct addrinfo *addresses_of(const char *host)
{
	const char *start = host + (*host == '[');
	autofree char *name = xstrndup(start, strcspn(start, "]"));
	struct addrinfo *found = NULL;

	if (getaddrinfo(name, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found) != 0)
		return NULL;
	return found;
}

/* The variables that libcurl reads, in its order. */
static const char *proxy_for(const char *url)
{
	autofree char *scheme = url_part(url, CURLUPART_SCHEME);
	const char *own = text_equal(scheme, "http")
				  ? nonempty_variable("http_proxy")
				  : nonempty_variable("https_proxy") ?: nonempty_variable("HTTPS_PROXY");

	return own ?: nonempty_variable("all_proxy") ?: nonempty_variable("ALL_PROXY");
}

static void allow_proxy(json_t *allowed, const char *proxy)
{
	CURLU *parsed = curl_url();
	char *host = NULL;

	curl_url_set(parsed, CURLUPART_URL, proxy, CURLU_GUESS_SCHEME | CURLU_NON_SUPPORT_SCHEME);
	curl_url_get(parsed, CURLUPART_HOST, &host, 0);

	struct addrinfo *found = addresses_of(host ?: "");

	for (const struct addrinfo *each = found; each; each = each->ai_next) {
		struct cidr address = destination_of(each->ai_addr);

		json_array_append_new(allowed, json_string(cidr_text(&address)));
	}
	if (found)
		freeaddrinfo(found);
	curl_free(host);
	curl_url_cleanup(parsed);
}

/* A proxy connects out of the guard's sight. A name that only it can resolve is its to judge. */
static bool may_ask_proxy(const json_t *rules, const char *url)
{
	autofree char *host = url_part(url, CURLUPART_HOST);
	struct addrinfo *found = addresses_of(host);
	bool may = true;

	for (const struct addrinfo *each = found; each; each = each->ai_next)
		may &= destination_is_allowed_here(rules, each->ai_addr);
	if (found)
		freeaddrinfo(found);
	return may;
}

static CURLcode meet_registry(struct reach *reach, CURL *curl)
{
	CURLcode code = curl_easy_perform(curl);
	const char *address = NULL;
	long status = 0;

	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(curl, CURLINFO_PRIMARY_IP, &address);
	if (status && address)
		snprintf(reach->registry_address, sizeof(reach->registry_address), "%s", address);
	return code;
}

CURLcode reach_perform(struct reach *reach, CURL *curl, const char *url, bool is_registry,
		       bool *is_refused)
{
	bool is_trusted = reach->is_operators && is_registry, is_local = url_is_loopback(url);
	const char *proxy = reach->is_operators && !is_local ? proxy_for(url) : NULL;

	if (is_local)
		curl_easy_setopt(curl, CURLOPT_PROXY, "");
	if (is_trusted && !*reach->registry_address)
		return meet_registry(reach, curl);

	autojson json_t *rules = json_deep_copy(reach->rules) ?: json_object();
	json_t *allowed = json_array();
	struct guard guard = { .rules = rules };

	json_array_extend(allowed, json_object_get(rules, "allowed"));
	json_object_set_new(rules, "allowed", allowed);
	/* That cuts off sandboxes and accounts, and not the operator. */
	if (reach->is_operators)
		json_object_del(rules, "offline");
	if (is_trusted)
		json_array_append_new(allowed, json_string(reach->registry_address));
	if ((*is_refused = proxy && !is_trusted && !may_ask_proxy(rules, url)))
		return CURLE_COULDNT_CONNECT;
	guard_install(&guard, curl);
	if (proxy) {
		allow_proxy(allowed, proxy);
		curl_easy_setopt(curl, CURLOPT_PROXY, proxy);
	}

	CURLcode code = curl_easy_perform(curl);

	*is_refused = code == CURLE_COULDNT_CONNECT && guard.has_refused;
	return code;
}
