/* DNS messages (RFC 1035), as far as a relay must read them. */
#pragma once

#include "api/model/network/policy.h"
#include "lib/base/buffer.h"

#define DNS_ADDRESSES_MAX 64

enum dns_code {
	DNS_IGNORE = -1, /* it is no query, and gets no answer */
	DNS_OK = 0,
	DNS_MALFORMED = 1,
	DNS_FAILED = 2,
	DNS_NO_SUCH_NAME = 3,
	DNS_NOT_IMPLEMENTED = 4,
	DNS_REFUSED = 5,
};

struct dns_query {
	uint8_t start[12 + 255 + 4]; /* the header and the question, as they came */
	size_t start_len;
	char name[DNS_NAME_MAX + 1]; /* in lower case */
	uint16_t type;
	uint16_t udp_size; /* the most that the client takes in a datagram */
};

struct dns_addresses {
	struct cidr all[DNS_ADDRESSES_MAX];
	unsigned count;
};

static inline unsigned dns_read_16(const uint8_t *data)
{
	return data[0] << 8 | data[1];
}

enum dns_code dns_read_query(const uint8_t *data, size_t len, struct dns_query *query);
/* An answer with no records. */
void dns_put_code(struct buffer *out, const struct dns_query *query, enum dns_code code);
/* An answer of our own, for a name that has this IPv4 address and nothing else. */
void dns_put_address(struct buffer *out, const struct dns_query *query, const struct cidr *address,
		     uint8_t ttl);
/* Of a server's answer. */
enum dns_code dns_code_of(const uint8_t *data, size_t len);
void dns_put_truncated(struct buffer *out, const struct dns_query *query);
/* The addresses that a name under in-addr.arpa or ip6.arpa is about. None for any other name. */
struct cidr dns_reverse_range(const char *name);
