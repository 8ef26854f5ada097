/* A guest's query, and then what a name server answers to it. */
#include "api/model/addresses.h"
#include "api/model/dns/dns_answer.h"
#include "lib/net/internal_ranges.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/http_client.h"

static void check_answer(const uint8_t *reply, size_t len, const struct dns_query *query)
{
	autocidrs struct cidr_list closed = internal_ranges();
	struct dns_rules rules = { &closed, 60 };
	struct dns_answer first = { 0 }, second = { 0 };

	if (!dns_answer_adapt(&first, reply, len, query, &rules))
		return;
	for (unsigned i = 0; i < first.addresses.count; i++)
		require(cidr_is_valid(&first.addresses.all[i]) &&
			!cidr_list_covers(&closed, &first.addresses.all[i]));
	/* What the guest gets can be read, and has nothing left to withhold. */
	require(dns_answer_adapt(&second, (uint8_t *)first.message.data, first.message.len, query,
				 &rules));
	require(!second.has_withheld && second.addresses.count == first.addresses.count);
	buffer_free(&first.message);
	buffer_free(&second.message);
}

static void run(struct input *input)
{
	autobuffer struct buffer out = { 0 };
	struct dns_query query = { 0 };
	struct input asked;

	if (!input_next_piece(input, &asked))
		return;

	enum dns_code code = dns_read_query(asked.data, asked.len, &query);

	if (code != DNS_IGNORE)
		dns_put_code(&out, &query, code);
	/* A refusal amplifies nothing. */
	require(out.len <= asked.len);
	if (code != DNS_OK)
		return;
	/* No byte of a name can pass for the dot or the end that an allow-list goes by. */
	require(!*query.name || strlen(query.name) + 2 + 12 + 4 == query.start_len);
	dns_put_truncated(&out, &query);

	struct cidr range = dns_reverse_range(query.name);

	require(!range.family || cidr_is_valid(&range));

	/* Of its exact size, so that the sanitizer sees any read past the end. */
	autofree uint8_t *reply = malloc(input->len ?: 1);

	memcpy(reply, input->data, input->len);
	check_answer(reply, input->len, &query);
}

#define QUESTION "\1a\4test\0\0\1\0\1"
#define EDNS "\0\0\51\20\0\0\0\0\0\0\0"
#define ALIAS "\300\14\0\5\0\1\0\0\1\0\0\4\1b\300\16"
#define ADDRESS "\300\44\0\1\0\1\0\0\1\0\0\4\306\63\144\12"
#define SERVICE "\300\14\0\101\0\1\0\0\1\0\0\17\0\1\0\0\4\0\10\12\0\0\1\306\63\144\12"

static void make_seeds(void)
{
	static const char seed[] = "\0\7\1\0\0\1\0\0\0\0\0\1" QUESTION EDNS PIECE_END
				   "\0\7\201\200\0\1\0\2\0\0\0\1" QUESTION ALIAS ADDRESS SERVICE;

	seed_bytes(seed, sizeof(seed) - 1);
	seed_finish();
}

FUZZ_TARGET("dns", run, make_seeds, NULL)
