#include "api/model/dns/dns_message.h"

#include <arpa/nameser.h>
#include <ctype.h>
#include <sys/socket.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

enum header_offset {
	FLAGS = 2,
	CODE = 3,
	QUESTIONS = 4,
	ANSWERS = 6,
	ADDITIONALS = 10,
};

#define IS_ANSWER 0x80
#define OPERATION 0x78
#define TRUNCATED 0x02
#define WANTS_RECURSION 0x01
#define HAS_RECURSION 0x80
/* What fits any path without fragments. */
#define UDP_SIZE_MAX 1232

/* Gives the offset after it, or 0. A label may hold no dot, or it could pass for two. */
static size_t read_name(const uint8_t *data, size_t len, char name[DNS_NAME_MAX + 1])
{
	size_t at = NS_HFIXEDSZ, name_len = 0;

	for (; at < len && data[at]; at += 1 + data[at]) {
		if (data[at] > NS_MAXLABEL || data[at] >= len - at ||
		    name_len + !!name_len + data[at] > DNS_NAME_MAX)
			return 0;
		if (name_len)
			name[name_len++] = '.';
		for (unsigned i = 1; i <= data[at]; i++) {
			uint8_t byte = data[at + i];

			if (byte >= 0x80 || !(isalnum(byte) || byte == '-' || byte == '_'))
				return 0;
			name[name_len++] = tolower(byte);
		}
	}
	name[name_len] = '\0';
	return at < len ? at + 1 : 0;
}

enum dns_code dns_read_query(const uint8_t *data, size_t len, struct dns_query *query)
{
	if (len < NS_HFIXEDSZ || data[FLAGS] & IS_ANSWER)
		return DNS_IGNORE;
	*query = (struct dns_query){ .start_len = NS_HFIXEDSZ, .udp_size = NS_PACKETSZ };
	memcpy(query->start, data, NS_HFIXEDSZ);
	if (data[FLAGS] & OPERATION)
		return DNS_NOT_IMPLEMENTED;

	size_t at = read_name(data, len, query->name);

	if (dns_read_16(data + QUESTIONS) != 1 || !at || len - at < NS_QFIXEDSZ)
		return DNS_MALFORMED;
	query->start_len = at + NS_QFIXEDSZ;
	memcpy(query->start, data, query->start_len);
	query->type = dns_read_16(data + at);

	const uint8_t *option = data + query->start_len;

	if (dns_read_16(data + ADDITIONALS) && len - query->start_len > NS_RRFIXEDSZ &&
	    !option[0] && dns_read_16(option + 1) == ns_t_opt)
		query->udp_size = MIN(MAX(dns_read_16(option + 3), NS_PACKETSZ), UDP_SIZE_MAX);
	/* Zone transfers and the like are for no guest to ask of the host's resolver. */
	if (dns_read_16(data + at + 2) != ns_c_in ||
	    (query->type >= ns_t_tkey && query->type < ns_t_any))
		return DNS_NOT_IMPLEMENTED;
	return DNS_OK;
}

static void put_empty(struct buffer *out, const struct dns_query *query, uint8_t flags,
		      enum dns_code code)
{
	const uint8_t *asked = query->start;
	uint8_t header[NS_HFIXEDSZ] = { asked[0],
					asked[1],
					IS_ANSWER | flags |
						(asked[FLAGS] & (OPERATION | WANTS_RECURSION)),
					HAS_RECURSION | code,
					0,
					query->start_len > NS_HFIXEDSZ };

	buffer_append(out, header, sizeof(header));
	buffer_append(out, asked + NS_HFIXEDSZ, query->start_len - NS_HFIXEDSZ);
}

void dns_put_code(struct buffer *out, const struct dns_query *query, enum dns_code code)
{
	put_empty(out, query, 0, code);
}

void dns_put_address(struct buffer *out, const struct dns_query *query, const struct cidr *address,
		     uint8_t ttl)
{
	/* Its name points to the question's. */
	const uint8_t start[] = { NS_CMPRSFLGS, NS_HFIXEDSZ, 0, ns_t_a, 0, ns_c_in, 0, 0, 0, ttl, 0,
				  NS_INADDRSZ };
	size_t at = out->len;

	put_empty(out, query, 0, DNS_OK);
	if (query->type != ns_t_a)
		return;
	out->data[at + ANSWERS + 1] = 1;
	buffer_append(out, start, sizeof(start));
	buffer_append(out, address->bytes, NS_INADDRSZ);
}

enum dns_code dns_code_of(const uint8_t *data, size_t len)
{
	return data && len >= NS_HFIXEDSZ ? data[CODE] & 0xf : DNS_FAILED;
}

void dns_put_truncated(struct buffer *out, const struct dns_query *query)
{
	put_empty(out, query, TRUNCATED, DNS_OK);
}

static bool cut_suffix(char *text, const char *suffix)
{
	size_t len = strlen(text), suffix_len = strlen(suffix);

	if (len < suffix_len || !text_equal(text + len - suffix_len, suffix))
		return false;
	text[len - suffix_len] = '\0';
	return true;
}

struct cidr dns_reverse_range(const char *name)
{
	autofree char *labels = xasprintf(".%s", name);
	bool is_ipv4 = cut_suffix(labels, ".in-addr.arpa");
	struct cidr range = { .family = is_ipv4 ? AF_INET : AF_INET6 };
	unsigned step = is_ipv4 ? 8 : 4;

	if (!is_ipv4 && !cut_suffix(labels, ".ip6.arpa"))
		return (struct cidr){ 0 };
	for (char *dot, *end;
	     range.bits < 8 * cidr_byte_count(&range) && (dot = strrchr(labels, '.'));
	     *dot = '\0') {
		unsigned long part = strtoul(dot + 1, &end, is_ipv4 ? 10 : 16);

		if (*end || part >= BIT(step))
			break;
		range.bytes[range.bits / 8] |= part << (8 - step - range.bits % 8);
		range.bits += step;
	}
	return range;
}
