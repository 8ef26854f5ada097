/* The URLs of a pull, read by libcurl's own parser: what is checked is what it connects to. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

#include "lib/base/error.h"

enum plain_http {
	PLAIN_HTTP_NEVER,
	PLAIN_HTTP_ON_LOOPBACK,
	PLAIN_HTTP_ANYWHERE,
};

/* Both are for the caller to free. "" for a part that is absent, or a URL that is not valid. */
char *url_part(const char *url, CURLUPart part);
/* The scheme, the host and the port. */
char *url_origin(const char *url);

bool url_is_loopback(const char *url);
int url_check(const char *url, enum plain_http plain_http, struct error *err);
