/* What a connection is, and which name it is for, by its first bytes. */
#pragma once

#include "api/model/network/place.h"

#define SNIFF_MAX (32 * KIB)

enum protocol {
	PROTOCOL_UNDECIDED, /* more bytes are needed */
	PROTOCOL_OTHER,
	PROTOCOL_BROKEN_TLS,
	PROTOCOL_TLS,
	PROTOCOL_HTTP1,
	PROTOCOL_HTTP2, /* without TLS. Its first request has the name */
};

struct sniffed {
	enum protocol protocol;
	char name[DNS_NAME_MAX + 1];	 /* from SNI or from Host; or empty */
	bool offers_http1, offers_http2; /* in ALPN */
};

/* With SNIFF_MAX bytes it is decided. */
struct sniffed sniff(const uint8_t *data, size_t len);
/* A Host header's name or address in its one spelling, and its port or 0. */
bool sniff_authority(const char *text, size_t len, char name[DNS_NAME_MAX + 1], uint16_t *port);
