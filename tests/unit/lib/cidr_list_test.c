#include "lib/net/cidr_list.h"

#include "tests/unit/test.h"

static struct cidr range(const char *text)
{
	struct error err;
	struct cidr parsed;

	ck_assert_int_eq(cidr_parse(text, &parsed, &err), 0);
	return parsed;
}

static void add(struct cidr_list *list, const char *text)
{
	cidr_list_add(list, (struct cidr[]){ range(text) });
}

static bool covers(const struct cidr_list *list, const char *text)
{
	return cidr_list_covers(list, (struct cidr[]){ range(text) });
}

TEST(a_wider_range_takes_the_place_of_its_parts)
{
	autocidrs struct cidr_list list = { 0 };

	add(&list, "192.0.2.7");
	add(&list, "2001:db8::/32");
	add(&list, "192.0.2.0/24");
	add(&list, "192.0.2.128/25");
	ck_assert_uint_eq(list.count, 2);
	ck_assert(covers(&list, "192.0.2.7") && covers(&list, "2001:db8:1::/48"));
	ck_assert(!covers(&list, "192.0.2.0/23") && !covers(&list, "c000:200::/24"));
}

TEST(parts_cover_a_range_only_if_they_leave_no_gap)
{
	autocidrs struct cidr_list list = { 0 };

	add(&list, "192.0.2.0/25");
	add(&list, "192.0.2.192/26");
	ck_assert(!covers(&list, "192.0.2.0/24") && !covers(&list, "0.0.0.0/0"));
	add(&list, "192.0.2.128/26");
	ck_assert(covers(&list, "192.0.2.0/24"));
}
