#include "api/model/network/place.h"

#include <stdio.h>
#include <sys/socket.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define LABEL_MAX 63

bool is_domain_name(const char *name)
{
	if (!text_is_name(name, DNS_NAME_MAX, "-_."))
		return false;
	for (size_t len; (len = strcspn(name, ".")) && len <= LABEL_MAX; name += len + 1)
		if (!name[len])
			return true;
	return false;
}

static int parse_ports(char *text, struct place *place, struct error *err)
{
	uint64_t first = 1, last = UINT16_MAX;
	const char *start = strsep(&text, "-");

	if ((!text_equal(start, "*") || text) &&
	    (!text_to_number(start, UINT16_MAX, &first) ||
	     !text_to_number(text ?: start, UINT16_MAX, &last) || !first || first > last))
		return error_set(
			err, 0,
			"write a port from 1 to 65535, a range like 8000-8100, or * for all");
	place->port = first;
	place->last_port = last;
	return 0;
}

/* Ends the host where it ends in text. Gives what follows its colon, or NULL. */
static char *cut_ports(char **text)
{
	char *colon = strchr(*text, ':'), *bracket = strchr(*text, ']');

	if (**text == '[' && bracket && colon && colon < bracket &&
	    (!bracket[1] || bracket[1] == ':')) {
		(*text)++;
		*bracket = '\0';
		return bracket[1] ? bracket + 2 : NULL;
	}
	if (!colon || strchr(colon + 1, ':'))
		return NULL;
	*colon = '\0';
	return colon + 1;
}

static bool is_meant_as_range(const char *host)
{
	size_t len = strcspn(host, "/");

	return len && (strspn(host, "0123456789.") >= len || strchr(host, ':'));
}

int place_parse(const char *text, size_t len, struct place *place, struct error *err)
{
	autofree char *copy = xstrndup(text, len);
	char *host = text_lowered(copy), *ports = cut_ports(&host);
	size_t host_len = strlen(host);

	*place = (struct place){ 0 };
	if (ports && parse_ports(ports, place, err) < 0)
		return -1;
	if (is_meant_as_range(host))
		return cidr_parse(host, &place->range, err);
	if (host_len && host[host_len - 1] == '.')
		host[host_len - 1] = '\0';
	if (!is_domain_name(text_after(host, "*.") ?: host))
		return error_set(
			err, 0,
			"write a range like 192.0.2.0/24, or an ASCII name like example.com or "
			"*.example.com");
	snprintf(place->name, sizeof(place->name), "%s", host);
	return 0;
}

char *place_format(const struct place *place, char text[PLACE_TEXT_SIZE])
{
	bool needs_brackets = place->port && place->range.family == AF_INET6;
	char ports[sizeof(":65535-65535")] = "";

	if (place->port && place_has_every_port(place))
		snprintf(ports, sizeof(ports), ":*");
	else if (place->port != place->last_port)
		snprintf(ports, sizeof(ports), ":%u-%u", place->port, place->last_port);
	else if (place->port)
		snprintf(ports, sizeof(ports), ":%u", place->port);
	if (needs_brackets)
		snprintf(text, PLACE_TEXT_SIZE, "[%s]%s", cidr_text(&place->range), ports);
	else
		snprintf(text, PLACE_TEXT_SIZE, "%s%s",
			 *place->name ? place->name : cidr_text(&place->range), ports);
	return text;
}

bool place_has_name(const struct place *place, const char *name)
{
	const char *suffix = text_after(place->name, "*");
	size_t len = strlen(name);

	if (!suffix)
		return len && text_equal(place->name, name);
	return len > strlen(suffix) && text_equal(name + len - strlen(suffix), suffix);
}

bool place_has_port(const struct place *place, uint16_t port)
{
	return !place->port || (place->port <= port && port <= place->last_port);
}

bool place_has_every_port(const struct place *place)
{
	return place->port <= 1 && (!place->port || place->last_port == UINT16_MAX);
}
