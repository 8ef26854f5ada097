#include "api/model/addresses.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>

#include "lib/net/internal_ranges.h"

#define FIRST_SLOT 2 /* after the subnet's own address and the gateway */

static uint32_t to_number(const struct cidr *address)
{
	uint32_t number;

	memcpy(&number, address->bytes, sizeof(number));
	return ntohl(number);
}

static struct cidr in_subnet(const struct net_facts *facts, uint32_t offset)
{
	return cidr_from_bytes(&(uint32_t){ htonl(to_number(&facts->subnet) + offset) }, 4);
}

struct cidr address_of_gateway(const struct net_facts *facts)
{
	return in_subnet(facts, 1);
}

unsigned address_slot_count(const struct net_facts *facts)
{
	return MIN(BIT(32 - facts->subnet.bits) - FIRST_SLOT - 1, MONITORS_MAX);
}

struct cidr address_of_slot(const struct net_facts *facts, unsigned slot)
{
	return in_subnet(facts, FIRST_SLOT + slot);
}

unsigned address_to_slot(const struct net_facts *facts, const struct cidr *address)
{
	return to_number(address) - to_number(&facts->subnet) - FIRST_SLOT;
}

struct cidr address_of_id(const struct net_facts *facts, const char *id)
{
	struct cidr address = facts->ipv6;
	unsigned free_bits = MIN(128 - address.bits, 64);
	uint64_t number = strtoull(id, NULL, 16) & UINT64_MAX >> (64 - free_bits);

	if (!address.family)
		return address;
	address.bits = 128;
	for (unsigned i = 0; i < sizeof(number); i++)
		address.bytes[15 - i] |= number >> 8 * i;
	return address;
}

int addresses_watch_closed(struct attached_watch *closed, const struct net_settings *settings,
			   const struct net_facts *facts, struct error *err)
{
	struct cidr_list list = internal_ranges();

	cidr_list_add(&list, &facts->subnet);
	cidr_list_add(&list, &facts->ipv6);
	for (unsigned i = 0; i < settings->blocked_count; i++)
		cidr_list_add(&list, &settings->blocked[i]);
	if (attached_watch_open(closed, list) < 0)
		return error_set(err, errno, "read the host's addresses and routes");
	return 0;
}
