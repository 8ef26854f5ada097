#include "api/image/tool/registry.h"

#include "api/image/tool/oci.h"
#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/text.h"

#define MANIFEST_TYPES \
	OCI_INDEX_TYPE ", " OCI_MANIFEST_TYPE ", " DOCKER_INDEX_TYPE ", " DOCKER_MANIFEST_TYPE
#define RETRIES_MAX 3
#define RETRY_PAUSE_US 250000
#define TOKEN_BYTES_MAX (32 * KIB)

static char *basic_authorization(const char *username, const char *password)
{
	autofree char *pair = xasprintf("%s:%s", username, password ?: "");
	autobuffer struct buffer encoded = { 0 };

	base64_encode(&encoded, pair, strlen(pair));
	return xasprintf("Basic %s", buffer_text(&encoded));
}

struct registry registry_new(const struct reference *reference, const char *username,
			     const char *password, bool plain_http)
{
	autofree char *url = xasprintf("https://%s/", reference->host);
	struct registry registry = { .curl = curl_easy_init(),
				     .reference = reference,
				     .scheme = "https" };

	if (plain_http && !reference->is_default_registry) {
		registry.plain_http = PLAIN_HTTP_ANYWHERE;
		registry.scheme = "http";
	} else if (url_is_loopback(url)) {
		registry.plain_http = PLAIN_HTTP_ON_LOOPBACK;
	}
	if (username && *username)
		registry.credentials = basic_authorization(username, password);
	return registry;
}

void registry_free(struct registry *registry)
{
	curl_easy_cleanup(registry->curl);
	free(registry->credentials);
	free(registry->authorization);
}

static int append_json(void *context, const void *data, size_t len, struct error *err)
{
	struct buffer *out = context;

	buffer_append(out, data, len);
	return oci_check_json_size(out->len, err);
}

struct sink json_sink(struct buffer *out)
{
	return (struct sink){ .write = append_json, .context = out };
}

static const char *remedy_for(const struct registry *registry, const struct download *download)
{
	if ((download->status == 401 || download->status == 403) && !download->redirected)
		return registry->credentials
			       ? "check the username and password, and that they may read this "
				 "image"
			       : "check the image's name, or give a username and password";
	if (download->status == 404)
		return "check the image's name and tag";
	return download->status == 429 ? "wait, or log in for a higher rate limit"
				       : "try again later, or ask the registry's operator";
}

static int explain_refusal(const struct registry *registry, const char *server,
			   const struct download *download, struct error *err)
{
	autojson json_t *body =
		json_loadb(buffer_text(&download->complaint), download->complaint.len, 0, NULL);
	const json_t *first = json_array_get(json_object_get(body, "errors"), 0);
	const char *message = json_string_value(json_object_get(first, "message"));

	return error_set(err, 0, "%s answered %ld%s%.200s; %s",
			 download->redirected ? "the target of a redirect" : server,
			 download->status, message ? ": " : "", message ?: "",
			 remedy_for(registry, download));
}

static void add_parameter(CURL *curl, struct buffer *url, const char *name, const char *value)
{
	char *escaped = curl_easy_escape(curl, value, 0);

	buffer_printf(url, "%c%s=%s", strchr(buffer_text(url), '?') ? '&' : '?', name,
		      escaped ?: "");
	curl_free(escaped);
}

/* It goes into a header, so a line break in it would add headers of the server's choosing. */
static bool is_usable_token(const char *token)
{
	for (const char *c = token; *c; c++)
		if (*c <= ' ' || *c > '~')
			return false;
	return *token && strlen(token) <= TOKEN_BYTES_MAX;
}

static int fetch_token(struct registry *registry, const struct challenge *challenge,
		       struct error *err)
{
	autofree char *scope = xasprintf("repository:%s:pull", registry->reference->repository);
	autobuffer struct buffer url = { 0 };
	autobuffer struct buffer body = { 0 };
	struct sink sink = json_sink(&body);

	buffer_printf(&url, "%s", challenge->realm ?: "");
	if (challenge->service)
		add_parameter(registry->curl, &url, "service", challenge->service);
	add_parameter(registry->curl, &url, "scope", challenge->scope ?: scope);

	autodownload struct download download = { .url = url.data,
						  .authorization = registry->credentials,
						  .plain_http = registry->plain_http,
						  .sink = &sink };

	if (download_run(registry->curl, &download, err) < 0)
		return error_prefix(err, "get a token");
	if (!download_succeeded(&download))
		return explain_refusal(registry, "the token server", &download, err);

	autojson json_t *answer = json_loadb(buffer_text(&body), body.len, 0, NULL);
	const char *token = json_string_value(json_object_get(answer, "token"));

	if (!token || !*token)
		token = json_string_value(json_object_get(answer, "access_token"));
	if (!token || !is_usable_token(token))
		return error_set(
			err, 0,
			"the token server gave no usable token; ask the registry's operator");
	free(registry->authorization);
	registry->authorization = xasprintf("Bearer %s", token);
	return 0;
}

static int log_in(struct registry *registry, const struct download *refused, struct error *err)
{
	if (refused->challenge.bearer)
		return fetch_token(registry, &refused->challenge, err);
	if (!refused->challenge.basic || !registry->credentials)
		return explain_refusal(registry, "the registry", refused, err);
	free(registry->authorization);
	registry->authorization = xstrdup(registry->credentials);
	return 0;
}

static bool may_drop_tls(const struct registry *registry)
{
	return registry->plain_http == PLAIN_HTTP_ON_LOOPBACK && !registry->has_answered &&
	       text_equal(registry->scheme, "https");
}

int registry_get(struct registry *registry, bool is_manifest, const char *name, struct sink *sink,
		 struct digest *stated, struct error *err)
{
	const struct reference *reference = registry->reference;
	bool just_logged_in = false;

	/* Each retry may log in afresh, since a token can expire during a long download. */
	for (unsigned retries = 0;;) {
		autofree char *url =
			xasprintf("%s://%s/v2/%s/%s/%s", registry->scheme, reference->host,
				  reference->repository, is_manifest ? "manifests" : "blobs", name);
		autodownload struct download download = { .url = url,
							  .accept = is_manifest ? MANIFEST_TYPES
										: NULL,
							  .authorization = registry->authorization,
							  .plain_http = registry->plain_http,
							  .sink = sink };
		int status = download_run(registry->curl, &download, err);

		registry->has_answered |= download.status != 0;
		if (download.handshake_failed && may_drop_tls(registry)) {
			registry->scheme = "http";
		} else if (download.worth_retrying && retries < RETRIES_MAX) {
			usleep(RETRY_PAUSE_US << retries++);
			just_logged_in = false;
		} else if (status < 0) {
			return -1;
		} else if (download.status == 401 && !download.redirected && !just_logged_in) {
			if (log_in(registry, &download, err) < 0)
				return -1;
			just_logged_in = true;
		} else if (!download_succeeded(&download)) {
			return explain_refusal(registry, "the registry", &download, err);
		} else {
			if (stated)
				*stated = download.stated_digest;
			return 0;
		}
	}
}
