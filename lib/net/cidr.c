#include "lib/net/cidr.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

size_t cidr_byte_count(const struct cidr *cidr)
{
	return cidr->family == AF_INET ? 4 : 16;
}

struct cidr cidr_cut_to(struct cidr cidr, unsigned bits)
{
	cidr.bits = bits;
	for (unsigned i = bits / 8; i < sizeof(cidr.bytes); i++)
		cidr.bytes[i] &= i == bits / 8 ? 0xff00 >> bits % 8 : 0;
	return cidr;
}

bool cidr_equal(const struct cidr *a, const struct cidr *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

bool cidr_contains(const struct cidr *range, const struct cidr *part)
{
	struct cidr cut = cidr_cut_to(*part, range->bits);

	return part->bits >= range->bits && cidr_equal(range, &cut);
}

bool cidr_is_valid(const struct cidr *cidr)
{
	return (cidr->family == AF_INET || cidr->family == AF_INET6) &&
	       cidr->bits <= 8 * cidr_byte_count(cidr) && cidr_contains(cidr, cidr);
}

struct cidr cidr_from_bytes(const void *bytes, size_t len)
{
	struct cidr cidr = { 0 };

	if (len != 4 && len != 16)
		return cidr;
	cidr.family = len == 4 ? AF_INET : AF_INET6;
	cidr.bits = 8 * len;
	memcpy(cidr.bytes, bytes, len);
	return cidr;
}

int cidr_parse(const char *text, struct cidr *cidr, struct error *err)
{
	autofree char *address = xstrndup(text, strcspn(text, "/"));
	const char *length = strchr(text, '/');

	*cidr = (struct cidr){ .family = strchr(address, ':') ? AF_INET6 : AF_INET };

	uint64_t bits = 8 * cidr_byte_count(cidr);

	if (inet_pton(cidr->family, address, cidr->bytes) != 1 ||
	    (length && !text_to_number(length + 1, bits, &bits)))
		return error_set(err, 0,
				 "it is no address or range like 192.0.2.0/24 or 2001:db8::/32");
	cidr->bits = bits;

	struct cidr cut = cidr_cut_to(*cidr, bits);

	if (!cidr_equal(cidr, &cut))
		return error_set(err, 0, "it has bits set past its length; write %s, or %s alone",
				 cidr_text(&cut), address);
	return 0;
}

char *cidr_format(const struct cidr *cidr, char text[CIDR_TEXT_SIZE])
{
	*text = '\0';
	if (inet_ntop(cidr->family, cidr->bytes, text, INET6_ADDRSTRLEN) &&
	    cidr->bits < 8 * cidr_byte_count(cidr))
		sprintf(text + strlen(text), "/%u", cidr->bits);
	return text;
}
