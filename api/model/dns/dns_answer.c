#include "api/model/dns/dns_answer.h"

#include <arpa/nameser.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"

/* The answer is written anew, since a name may point into a record that is left out. */

#define COUNTS_OFFSET 4
#define NAMES_REMEMBERED 64

/* Those that <arpa/nameser.h> lacks. */
enum {
	TYPE_SVCB = 64,
	TYPE_HTTPS = 65,
	TYPE_L32 = 105,
	TYPE_L64 = 106,
	TYPE_AMTRELAY = 260
};
/* RFC 9460, section 7.3 */
enum {
	KEY_IPV4_HINT = 4,
	KEY_IPV6_HINT = 6
};

/*
 * How the data starts, where it can hold a compressed name (RFC 3597, section 4). A digit is so
 * many bytes, s a string, N a name that we may compress, and n one that we may not.
 */
static const char *const layouts[] = {
	[ns_t_ns] = "N",     [ns_t_md] = "N",	  [ns_t_mf] = "N",	  [ns_t_cname] = "N",
	[ns_t_soa] = "NN",   [ns_t_mb] = "N",	  [ns_t_mg] = "N",	  [ns_t_mr] = "N",
	[ns_t_ptr] = "N",    [ns_t_minfo] = "NN", [ns_t_mx] = "2N",	  [ns_t_rp] = "nn",
	[ns_t_afsdb] = "2n", [ns_t_rt] = "2n",	  [ns_t_sig] = "99n",	  [ns_t_px] = "2nn",
	[ns_t_nxt] = "n",    [ns_t_srv] = "6n",	  [ns_t_naptr] = "4sssn", [ns_t_kx] = "2n",
	[ns_t_dname] = "n",  [TYPE_SVCB] = "2n",  [TYPE_HTTPS] = "2n",
};

struct copy {
	const uint8_t *data, *at, *end; /* end is that of the record's data, while that is read */
	const struct dns_rules *rules;
	struct dns_answer *answer;
	bool failed;
	const uint8_t *names[NAMES_REMEMBERED]; /* in out, for ns_name_pack */
	size_t len;
	uint8_t out[NS_MAXMSG];
};

static void write_16(uint8_t *to, unsigned number)
{
	to[0] = number >> 8;
	to[1] = number;
}

static bool has(struct copy *copy, size_t len)
{
	copy->failed |= len > (size_t)(copy->end - copy->at);
	return !copy->failed;
}

static void copy_bytes(struct copy *copy, size_t len)
{
	copy->failed |= len > sizeof(copy->out) - copy->len;
	if (!has(copy, len))
		return;
	memcpy(copy->out + copy->len, copy->at, len);
	copy->len += len;
	copy->at += len;
}

static void copy_name(struct copy *copy, bool compresses)
{
	uint8_t name[NS_MAXCDNAME];
	int taken = ns_name_unpack(copy->data, copy->end, copy->at, name, sizeof(name));
	int put = taken < 0
			  ? -1
			  : ns_name_pack(name, copy->out + copy->len, sizeof(copy->out) - copy->len,
					 compresses ? copy->names : NULL,
					 copy->names + NAMES_REMEMBERED);

	if ((copy->failed |= put < 0))
		return;
	copy->at += taken;
	copy->len += put;
}

static bool withholds(struct copy *copy, const struct cidr *address)
{
	const struct dns_rules *rules = copy->rules;
	bool is_closed = cidr_list_covers(rules->closed, address) &&
			 !(rules->offered && cidr_list_covers(rules->offered, address));

	copy->answer->has_withheld |= is_closed;
	return is_closed;
}

/* The one that data of this type has in a fixed place, or none. */
static struct cidr address_in(unsigned type, const uint8_t *data, size_t len)
{
	size_t start = 0, size = 0;

	if (type == ns_t_a || type == ns_t_wks || type == TYPE_L32) {
		start = type == TYPE_L32 ? 2 : 0;
		size = NS_INADDRSZ;
	} else if (type == ns_t_aaaa) {
		size = NS_IN6ADDRSZ;
	} else if ((type == ns_t_ipseckey || type == TYPE_AMTRELAY) && len > 1) {
		unsigned kind = data[1] & 0x7f;

		start = type == ns_t_ipseckey ? 3 : 2;
		size = kind == 1 ? NS_INADDRSZ : kind == 2 ? NS_IN6ADDRSZ : 0;
	}
	return start + size <= len ? cidr_from_bytes(data + start, size) : (struct cidr){ 0 };
}

static bool is_left_out(struct copy *copy, unsigned type, const struct cidr *address)
{
	/* These experimental ones hold parts of addresses. The last is for us, not the guest. */
	if (type == ns_t_a6 || type == ns_t_apl || type == TYPE_L64 || type == ns_t_opt)
		return true;
	if (copy->rules->hides_bindings && (type == TYPE_SVCB || type == TYPE_HTTPS))
		return true;
	return address->family && withholds(copy, address);
}

static void copy_hints(struct copy *copy, size_t len, size_t address_size)
{
	for (copy->failed |= len % address_size != 0; len && has(copy, len); len -= address_size) {
		struct cidr address = cidr_from_bytes(copy->at, address_size);

		if (withholds(copy, &address))
			copy->at += address_size;
		else
			copy_bytes(copy, address_size);
	}
}

static void copy_service_parameters(struct copy *copy)
{
	while (copy->at < copy->end && has(copy, 2 * NS_INT16SZ)) {
		unsigned key = dns_read_16(copy->at), len = dns_read_16(copy->at + NS_INT16SZ);

		copy_bytes(copy, 2 * NS_INT16SZ);

		size_t start = copy->len;

		if (key != KEY_IPV4_HINT && key != KEY_IPV6_HINT) {
			copy_bytes(copy, len);
			continue;
		}
		copy_hints(copy, len, key == KEY_IPV4_HINT ? NS_INADDRSZ : NS_IN6ADDRSZ);
		write_16(copy->out + start - NS_INT16SZ, copy->len - start);
		if (copy->len == start) /* a hint may not be empty */
			copy->len -= 2 * NS_INT16SZ;
	}
}

static void copy_data(struct copy *copy, unsigned type)
{
	const char *layout = type < ARRAY_SIZE(layouts) ? layouts[type] : NULL;

	for (; layout && *layout && has(copy, 1); layout++) {
		if (*layout == 'N' || *layout == 'n')
			copy_name(copy, *layout == 'N');
		else
			copy_bytes(copy, *layout == 's' ? 1 + *copy->at : *layout - '0');
	}
	if (type == TYPE_SVCB || type == TYPE_HTTPS)
		copy_service_parameters(copy);
	copy_bytes(copy, copy->end - copy->at);
}

static void cap_ttl(uint8_t *field, uint32_t ttl_max)
{
	uint32_t ttl = MIN((uint32_t)dns_read_16(field) << 16 | dns_read_16(field + 2), ttl_max);

	write_16(field, ttl >> 16);
	write_16(field + 2, ttl);
}

/* False if it is left out. */
static bool copy_record(struct copy *copy, bool is_an_answer)
{
	struct dns_addresses *addresses = &copy->answer->addresses;
	const uint8_t *fixed = copy->at, *message_end = copy->end;

	copy->failed |= ns_name_skip(&fixed, copy->end) < 0;
	if (!has(copy, fixed - copy->at + NS_RRFIXEDSZ))
		return false;

	const uint8_t *data = fixed + NS_RRFIXEDSZ;
	unsigned type = dns_read_16(fixed), len = dns_read_16(data - NS_INT16SZ);

	if (!has(copy, data - copy->at + len))
		return false;

	struct cidr address = address_in(type, data, len);

	if (is_left_out(copy, type, &address)) {
		copy->at = data + len;
		return false;
	}
	if (is_an_answer && (type == ns_t_a || type == ns_t_aaaa) && address.family &&
	    addresses->count < DNS_ADDRESSES_MAX)
		addresses->all[addresses->count++] = address;
	copy_name(copy, true);
	copy_bytes(copy, NS_RRFIXEDSZ);
	if (copy->failed)
		return false;

	size_t start = copy->len;

	copy->end = data + len;
	copy_data(copy, type);
	copy->end = message_end;
	cap_ttl(copy->out + start - NS_INT16SZ - NS_INT32SZ, copy->rules->ttl_max);
	write_16(copy->out + start - NS_INT16SZ, copy->len - start);
	return true;
}

/* The id and the question are the guest's own: some clients check that the case has come back. */
static void copy_start(struct copy *copy, const struct dns_query *query)
{
	copy_bytes(copy, NS_HFIXEDSZ);
	copy_name(copy, true);
	copy_bytes(copy, NS_QFIXEDSZ);
	copy->failed |=
		copy->len != query->start_len || dns_read_16(copy->out + COUNTS_OFFSET) != 1;
	memcpy(copy->out, query->start, NS_INT16SZ);
	memcpy(copy->out + NS_HFIXEDSZ, query->start + NS_HFIXEDSZ, query->start_len - NS_HFIXEDSZ);
}

bool dns_answer_adapt(struct dns_answer *answer, const uint8_t *data, size_t len,
		      const struct dns_query *query, const struct dns_rules *rules)
{
	autofree struct copy *copy = xcalloc(1, sizeof(*copy));

	copy->data = copy->at = data;
	copy->end = data + len;
	copy->rules = rules;
	copy->answer = answer;
	copy->names[0] = copy->out;
	copy_start(copy, query);
	for (unsigned section = ns_s_an; section <= ns_s_ar; section++) {
		uint8_t *count = copy->out + COUNTS_OFFSET + section * NS_INT16SZ;
		unsigned kept = 0;

		for (unsigned left = dns_read_16(count); left && !copy->failed; left--)
			kept += copy_record(copy, section == ns_s_an);
		write_16(count, kept);
	}
	if (!copy->failed)
		buffer_append(&answer->message, copy->out, copy->len);
	return !copy->failed;
}
