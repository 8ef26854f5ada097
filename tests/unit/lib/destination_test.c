#include "lib/net/destination.h"

#include <netdb.h>

#include "lib/base/fields.h"
#include "tests/unit/test.h"

static bool is_allowed(const char *rules_text, const char *host)
{
	autojson json_t *rules = json_loads(rules_text, 0, NULL);
	struct addrinfo *found;

	ck_assert_int_eq(
		getaddrinfo(host, NULL, &(struct addrinfo){ .ai_flags = AI_NUMERICHOST }, &found),
		0);

	struct cidr address = destination_of(found->ai_addr);

	freeaddrinfo(found);
	return destination_is_allowed(rules, &address);
}

TEST(internal_addresses_are_refused_in_every_form)
{
	static const char *const hosts[] = {
		"127.0.0.1",	 "2130706433",	    "0x7f000001",   "0177.1",	  "0",
		"10.1.2.3",	 "172.31.0.1",	    "192.168.0.1",  "100.64.0.1", "169.254.99.1",
		"224.0.0.1",	 "255.255.255.255", "::",	    "::1",	  "::ffff:10.0.0.1",
		"::ffff:7f00:1", "64:ff9b::a00:1",  "2002:a00:1::", "fe80::1",	  "fd00::1",
		"ff02::1"
	};

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++)
		ck_assert_msg(!is_allowed("{}", hosts[i]), "%s", hosts[i]);
}

TEST(public_addresses_are_allowed_unless_the_node_says_otherwise)
{
	ck_assert(is_allowed("{}", "198.51.100.1") && is_allowed("{}", "::ffff:198.51.100.1"));
	ck_assert(is_allowed("{}", "2001:db8::1") && is_allowed("{}", "172.32.0.1"));
	ck_assert(!is_allowed("{\"blocked\": [\"198.51.100.0/24\"]}", "::ffff:198.51.100.1"));
	ck_assert(!is_allowed("{\"offline\": true}", "198.51.100.1"));
}

TEST(the_operator_can_allow_an_internal_range)
{
	const char *rules = "{\"offline\": true, \"allowed\": [\"10.1.0.0/16\"]}";

	ck_assert(is_allowed(rules, "10.1.2.3") && !is_allowed(rules, "10.2.0.1"));
}
