#include "lib/net/destination.h"

#include <netdb.h>
#include <strings.h>

#include "lib/net/attached.h"
#include "lib/net/internal_ranges.h"

struct cidr destination_of(const struct sockaddr *address)
{
	const struct in6_addr *ipv6 = &((const struct sockaddr_in6 *)address)->sin6_addr;

	if (address->sa_family == AF_INET)
		return cidr_from_bytes(&((const struct sockaddr_in *)address)->sin_addr, 4);
	if (address->sa_family != AF_INET6)
		return (struct cidr){ 0 };
	return IN6_IS_ADDR_V4MAPPED(ipv6) ? cidr_from_bytes(ipv6->s6_addr + 12, 4)
					  : cidr_from_bytes(ipv6, 16);
}

static void add_listed(struct cidr_list *list, const json_t *rules, const char *name)
{
	struct error ignored;
	struct cidr range;
	json_t *text;
	size_t i;

	json_array_foreach(json_object_get(rules, name), i, text)
		if (cidr_parse(json_string_value(text) ?: "", &range, &ignored) == 0)
			cidr_list_add(list, &range);
}

static bool is_allowed(const json_t *rules, const struct cidr *address, bool is_from_here)
{
	autocidrs struct cidr_list allowed = { 0 }, closed = internal_ranges();

	add_listed(&allowed, rules, "allowed");
	add_listed(&closed, rules, "blocked");
	if (cidr_list_covers(&allowed, address))
		return true;
	if (!address->family || json_is_true(json_object_get(rules, "offline")) ||
	    (is_from_here && attached_add_to(&closed) < 0))
		return false;
	return !cidr_list_covers(&closed, address);
}

bool destination_is_allowed(const json_t *rules, const struct cidr *address)
{
	return is_allowed(rules, address, false);
}

bool destination_is_allowed_here(const json_t *rules, const struct sockaddr *socket_address)
{
	struct cidr address = destination_of(socket_address);

	return is_allowed(rules, &address, true);
}

bool destination_may_be_allowed(const json_t *rules, const char *host)
{
	struct addrinfo *found;

	if (strcasecmp(host, "localhost") == 0)
		host = "127.0.0.1";
	if (getaddrinfo(host, NULL, &(struct addrinfo){ .ai_flags = AI_NUMERICHOST }, &found) != 0)
		return true;

	struct cidr address = destination_of(found->ai_addr);

	freeaddrinfo(found);
	return is_allowed(rules, &address, true);
}
