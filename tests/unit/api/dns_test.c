#include "api/model/dns/dns_answer.h"
#include "lib/net/internal_ranges.h"
#include "tests/unit/test.h"

/* The name a.test is at offset 12, and the first record at 24. */
#define QUESTION "\1a\4test\0\0\377\0\1"
#define HEAD(answers, additionals) "\0\7\201\200\0\1\0" answers "\0\0\0" additionals QUESTION
#define RECORD(owner, type, len) owner type "\0\1\0\0\0\36\0" len
#define ASKED "\300\14"
#define A(owner, address) RECORD(owner, "\0\1", "\4") address
#define AAAA(address) RECORD(ASKED, "\0\34", "\20") address
#define PUBLIC4 "\306\63\144\12"
#define PRIVATE4 "\12\1\2\3"
#define PUBLIC6 "\40\1\15\270\0\0\0\0\0\0\0\0\0\0\0\1"
#define PRIVATE6 "\375\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1"
#define MAPPED6 "\0\0\0\0\0\0\0\0\0\0\377\377" PRIVATE4

static bool adapt(const char *data, size_t len, struct dns_answer *answer)
{
	static const char asked[] = "\0\7\1\0\0\1\0\0\0\0\0\0" QUESTION;
	autocidrs struct cidr_list closed = internal_ranges();
	struct dns_query query;

	ck_assert_int_eq(dns_read_query((const uint8_t *)asked, sizeof(asked) - 1, &query), DNS_OK);
	return dns_answer_adapt(answer, (const uint8_t *)data, len, &query,
				&(struct dns_rules){ &closed, 60 });
}

static unsigned expect(const char *data, size_t len, const char *wanted, size_t wanted_len)
{
	struct dns_answer answer = { 0 };

	ck_assert(adapt(data, len, &answer));
	ck_assert_uint_eq(answer.message.len, wanted_len);
	ck_assert_mem_eq(answer.message.data, wanted, wanted_len);
	buffer_free(&answer.message);
	return answer.addresses.count;
}

/* Gives the count of addresses that an allow-list would open. */
#define expect_adapted(data, wanted) expect(data, sizeof(data) - 1, wanted, sizeof(wanted) - 1)

TEST(internal_addresses_are_left_out_of_every_section)
{
	unsigned opened = expect_adapted(
		HEAD("\5", "\2") A(ASKED, PRIVATE4) A(ASKED, PUBLIC4) AAAA(PRIVATE6) AAAA(MAPPED6)
			AAAA(PUBLIC6) A(ASKED, PRIVATE4) A(ASKED, PUBLIC4),
		HEAD("\2", "\1") A(ASKED, PUBLIC4) AAAA(PUBLIC6) A(ASKED, PUBLIC4));

	ck_assert_uint_eq(opened, 2);
	expect_adapted(HEAD("\1", "\0") A(ASKED, PRIVATE4), HEAD("\0", "\0"));
}

TEST(names_that_point_into_a_withheld_record_stay_whole)
{
	expect_adapted(HEAD("\3", "\0") A("\1b" ASKED, PRIVATE4)
			       RECORD(ASKED, "\0\17", "\4") "\0\12\300\30" A("\300\30", PUBLIC4),
		       HEAD("\2", "\0")
			       RECORD(ASKED, "\0\17", "\6") "\0\12\1b" ASKED A("\300\46", PUBLIC4));
}

#define HTTPS(len) RECORD(ASKED, "\0\101", len) "\0\1\0\0\1\0\3\2h2"

TEST(internal_hints_are_left_out_of_service_records)
{
	expect_adapted(HEAD("\1", "\0") HTTPS("\52") "\0\4\0\10" PRIVATE4 PUBLIC4
						     "\0\6\0\20" PRIVATE6,
		       HEAD("\1", "\0") HTTPS("\22") "\0\4\0\4" PUBLIC4);
}

#define WKS(address) RECORD(ASKED, "\0\13", "\5") address "\6"
#define IPSECKEY(address) RECORD(ASKED, "\0\55", "\7") "\12\1\0" address
#define L32(address) RECORD(ASKED, "\0\151", "\6") "\0\12" address
#define AMTRELAY(address) RECORD(ASKED, "\1\4", "\22") "\12\202" address

TEST(rarer_types_with_an_address_are_judged_by_it)
{
	expect_adapted(
		HEAD("\10", "\0") WKS(PRIVATE4) IPSECKEY(PRIVATE4) L32(PRIVATE4) AMTRELAY(PRIVATE6)
			WKS(PUBLIC4) IPSECKEY(PUBLIC4) L32(PUBLIC4) AMTRELAY(PUBLIC6),
		HEAD("\4", "\0") WKS(PUBLIC4) IPSECKEY(PUBLIC4) L32(PUBLIC4) AMTRELAY(PUBLIC6));
}

TEST(an_answer_that_is_cut_short_or_loops_is_refused)
{
	static const char whole[] =
		HEAD("\2", "\0") A(ASKED, PUBLIC4) HTTPS("\22") "\0\4\0\4" PUBLIC4;
	static const char looping[] = HEAD("\1", "\0") A("\300\30", PUBLIC4);

	for (size_t len = 0; len < sizeof(whole) - 1; len++)
		ck_assert(!adapt(whole, len, &(struct dns_answer){ 0 }));
	ck_assert(!adapt(looping, sizeof(looping) - 1, &(struct dns_answer){ 0 }));
}

TEST(a_reverse_name_gives_its_range)
{
	static const char *const cases[][2] = {
		{ "3.2.1.10.in-addr.arpa", "10.1.2.3" },
		{ "168.192.in-addr.arpa", "192.168.0.0/16" },
		{ "5.0-25.2.0.192.in-addr.arpa", "192.0.2.0/24" },
		{ "a.9.3.2.1.10.in-addr.arpa", "10.1.2.3" },
		{ "ip6.arpa.10.in-addr.arpa", "10.0.0.0/8" },
		{ "1.d.f.ip6.arpa", "fd10::/12" },
		{ "ip6.arpa", "::/0" },
		{ "10.in-addr.arpa.test", "" },
		{ "", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct cidr range = dns_reverse_range(cases[i][0]);

		ck_assert_str_eq(cidr_text(&range), cases[i][1]);
	}
}

TEST(behind_the_proxy_nothing_advertises_quic_or_ech_and_a_services_address_is_told)
{
	static const char asked[] = "\0\7\1\0\0\1\0\0\0\0\0\0" QUESTION;
	static const char data[] = HEAD("\2", "\0")
		RECORD(ASKED, "\0\101", "\17") "\0\1\0\0\1\0\3\2h3\0\5\0\1e" A(ASKED, PRIVATE4);
	static const char wanted[] = HEAD("\1", "\0") A(ASKED, PRIVATE4);
	autocidrs struct cidr_list closed = internal_ranges();
	struct cidr service = cidr_from_bytes(PRIVATE4, 4);
	struct dns_rules rules = { &closed, 60, &(struct cidr_list){ &service, 1 }, true };
	struct dns_answer answer = { 0 };
	struct dns_query query;

	dns_read_query((const uint8_t *)asked, sizeof(asked) - 1, &query);
	ck_assert(
		dns_answer_adapt(&answer, (const uint8_t *)data, sizeof(data) - 1, &query, &rules));
	ck_assert_uint_eq(answer.message.len, sizeof(wanted) - 1);
	ck_assert_mem_eq(answer.message.data, wanted, sizeof(wanted) - 1);
	buffer_free(&answer.message);
}
