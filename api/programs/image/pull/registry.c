#include "api/programs/image/pull/registry.h"

#include "api/programs/image/formats/oci.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define MANIFEST_TYPES \
	OCI_INDEX_TYPE ", " OCI_MANIFEST_TYPE ", " DOCKER_INDEX_TYPE ", " DOCKER_MANIFEST_TYPE
/* In a row: a registry, and those that it redirects to. */
#define LOGINS_MAX 4
#define HEADWAY_BYTES MIB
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
				     .scheme = "https",
				     .authorizations = json_object() };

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
	json_decref(registry->authorizations);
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

static bool is_elsewhere(const struct download *download)
{
	return download->redirected && !text_equal(download->origin, download->registry_origin);
}

static const char *remedy_for(const struct registry *registry, const struct download *download)
{
	if ((download->status == 401 || download->status == 403) && is_elsewhere(download))
		return "credentials go only to the registry that is named, so name the one that it "
		       "leads to";
	if (download->status == 401 || download->status == 403)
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
			 is_elsewhere(download) ? "the target of a redirect" : server,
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

/* The password is for the token server of the registry itself. Others are asked anonymously. */
static int fetch_token(struct registry *registry, struct download *refused, struct error *err)
{
	const struct challenge *challenge = &refused->challenge;
	autofree char *scope = xasprintf("repository:%s:pull", registry->reference->repository);
	autobuffer struct buffer url = { 0 };
	autobuffer struct buffer body = { 0 };
	struct sink sink = json_sink(&body);

	buffer_printf(&url, "%s", challenge->realm ?: "");
	if (challenge->service)
		add_parameter(registry->curl, &url, "service", challenge->service);
	add_parameter(registry->curl, &url, "scope", challenge->scope ?: scope);

	autofree char *realm = url_origin(url.data);
	autojson json_t *login =
		json_pack("{ss*}", realm, is_elsewhere(refused) ? NULL : registry->credentials);
	autodownload struct download download = { .url = url.data,
						  .authorizations = login,
						  .registry_origin = refused->registry_origin,
						  .reach = &registry->reach,
						  .plain_http = registry->plain_http,
						  .sink = &sink };

	int status = download_run(registry->curl, &download, err);

	refused->setback = download.setback;
	if (status < 0)
		return error_prefix(err, "get a token");
	if (!download_succeeded(&download))
		return explain_refusal(registry, "the token server",
				       is_elsewhere(refused) ? refused : &download, err);

	autojson json_t *answer = json_loadb(buffer_text(&body), body.len, 0, NULL);
	const char *token = json_string_value(json_object_get(answer, "token"));

	if (!token || !*token)
		token = json_string_value(json_object_get(answer, "access_token"));
	if (!token || !is_usable_token(token))
		return error_set(
			err, 0,
			"the token server gave no usable token; ask the registry's operator");
	json_object_set_new(registry->authorizations, refused->origin,
			    json_sprintf("Bearer %s", token));
	return 0;
}

/* A failure that may pass is noted in refused. */
static int log_in(struct registry *registry, struct download *refused, struct error *err)
{
	if (refused->challenge.bearer)
		return fetch_token(registry, refused, err);
	/* The link may have expired, and the registry gives a new one. */
	if (is_elsewhere(refused))
		return 0;
	if (!refused->challenge.basic || !registry->credentials)
		return explain_refusal(registry, "the registry", refused, err);
	json_object_set_new(registry->authorizations, refused->origin,
			    json_string(registry->credentials));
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
	autojson json_t *logged_in = json_object();

	patience_renew(&registry->patience);
	for (;;) {
		autofree char *url =
			xasprintf("%s://%s/v2/%s/%s/%s", registry->scheme, reference->host,
				  reference->repository, is_manifest ? "manifests" : "blobs", name);
		autofree char *origin = url_origin(url);
		autodownload struct download download = {
			.url = url,
			.accept = is_manifest ? MANIFEST_TYPES : NULL,
			.authorizations = registry->authorizations,
			.registry_origin = origin,
			.reach = &registry->reach,
			.plain_http = registry->plain_http,
			.sink = sink
		};
		uint64_t had = sink->written;
		bool is_answered = download_run(registry->curl, &download, err) == 0;

		registry->has_answered |= download.status != 0;
		if (is_answered && download_succeeded(&download)) {
			if (stated)
				*stated = download.stated_digest;
			return 0;
		}
		if (download.handshake_failed && may_drop_tls(registry)) {
			registry->scheme = "http";
			continue;
		}
		if (is_answered && download.status == 401 &&
		    !json_object_get(logged_in, download.origin) &&
		    json_object_size(logged_in) < LOGINS_MAX) {
			json_object_set_new(logged_in, download.origin, json_true());
			if (log_in(registry, &download, err) == 0)
				continue;
		} else if (is_answered) {
			explain_refusal(registry, "the registry", &download, err);
		}
		if (sink->written - had >= HEADWAY_BYTES)
			patience_renew(&registry->patience);
		if (patience_wait(&registry->patience, &download.setback, err) < 0)
			return -1;
		/* A token can expire during a long download, or a wait. */
		json_object_clear(logged_in);
	}
}
