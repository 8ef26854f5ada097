/* A company's proxy. */
#pragma once

#include "api/model/network/place.h"

struct upstream_proxy {
	struct place place;
	char *login; /* USER:PASSWORD, or NULL */
};

/* http://HOST:PORT */
int upstream_proxy_parse(const char *url, struct place *place, struct error *err);
/* From the operator's file. The caller frees it. No error quotes it. */
char *upstream_proxy_read_login(const char *path, struct error *err);
/* The whole line of a Proxy-Authorization header, or an empty text. The caller frees it. */
char *upstream_proxy_header(const struct upstream_proxy *proxy);
