/* A company's proxy, as the operator names it: http://[USER:PASSWORD@]HOST:PORT */
#pragma once

#include "api/model/network/place.h"

struct upstream_proxy {
	struct place place;
	char *login; /* a Proxy-Authorization header's whole line, or empty. The caller frees it */
};

int upstream_proxy_parse(const char *url, struct upstream_proxy *proxy, struct error *err);
