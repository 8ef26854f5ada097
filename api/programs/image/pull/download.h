/* One HTTP GET. It follows redirects itself, to vet each URL and choose its credentials. */
#pragma once

#include <curl/curl.h>
#include <jansson.h>

#include "api/programs/image/base/digest.h"
#include "api/programs/image/pull/challenge.h"
#include "api/programs/image/pull/reach.h"
#include "api/programs/image/pull/url.h"
#include "lib/base/buffer.h"

struct sink {
	int (*write)(void *context, const void *data, size_t len, struct error *err);
	void *context;
	uint64_t written; /* a download into a sink that has some already fetches the rest */
};

struct setback {
	bool may_pass; /* so that another try is worth it */
	bool is_stall;
	uint64_t retry_after_s; /* 0 if the server did not say */
};

struct download {
	const char *url;
	const char *accept;	      /* may be NULL */
	const json_t *authorizations; /* by url_origin; each goes to that origin alone */
	const char *registry_origin;
	struct reach *reach;
	enum plain_http plain_http;
	struct sink *sink; /* gets the body of a success */

	char *origin; /* of the last hop, like the status and the challenge */
	long status;
	bool redirected;
	bool handshake_failed; /* as it does with a server that speaks plain HTTP */
	struct setback setback;
	struct buffer complaint; /* the start of any other body */
	struct challenge challenge;
	struct digest stated_digest; /* empty if the server stated none */
};

/* Any status is success. */
int download_run(CURL *curl, struct download *download, struct error *err);
void download_free(struct download *download);
bool download_succeeded(const struct download *download);

#define autodownload __attribute__((cleanup(download_free)))
