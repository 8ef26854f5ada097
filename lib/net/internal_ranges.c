#include "lib/net/internal_ranges.h"

#include "lib/base/macros.h"

static const char *const ranges[] = {
	"0.0.0.0/8",
	"10.0.0.0/8",
	"100.64.0.0/10",
	"127.0.0.0/8",
	"168.63.129.16", /* Azure's platform services */
	"169.254.0.0/16",
	"172.16.0.0/12",
	"192.0.0.0/24",
	"192.168.0.0/16",
	"198.18.0.0/15",
	"224.0.0.0/3",
	/* Of IPv6, only 2000::/3 is public at all. */
	"::/3",
	"4000::/2",
	"8000::/1",
	/* Teredo and 6to4, which can wrap a private IPv4 address. */
	"2001::/32",
	"2002::/16",
};

struct cidr_list internal_ranges(void)
{
	struct cidr_list list = { 0 };
	struct error ignored;
	struct cidr range;

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		if (cidr_parse(ranges[i], &range, &ignored) == 0)
			cidr_list_add(&list, &range);
	return list;
}
