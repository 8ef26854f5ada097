/* A host and its ports as people write them, in policies, services and secrets' bindings. */
#pragma once

#include "lib/net/cidr.h"

#define DNS_NAME_MAX 253
#define PORT_HTTP 80
#define PORT_HTTPS 443
#define PLACE_TEXT_SIZE (DNS_NAME_MAX + sizeof("*.:65535-65535"))

struct place {
	char name[sizeof("*.") + DNS_NAME_MAX]; /* in lower case; empty for a range */
	struct cidr range;
	uint16_t port, last_port; /* 0 if none was written */
};

/* A name, *.name, address or range, and then :PORT, :PORT-PORT or :*. IPv6 needs [] for those. */
int place_parse(const char *text, size_t len, struct place *place, struct error *err);
/* Its one spelling. Gives text. */
char *place_format(const struct place *place, char text[PLACE_TEXT_SIZE]);
#define place_text(place) place_format(place, (char[PLACE_TEXT_SIZE]){ 0 })

/* name is in lower case, with no dot at its end. */
bool place_has_name(const struct place *place, const char *name);
/* One with no ports has them all. */
bool place_has_port(const struct place *place, uint16_t port);
bool place_has_every_port(const struct place *place);

static inline bool is_web_port(uint16_t port)
{
	return port == PORT_HTTP || port == PORT_HTTPS;
}

/* Labels of letters, digits, '-' and '_' with dots between them. */
bool is_domain_name(const char *name);
