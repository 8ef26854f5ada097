/* What a guest gets of a name server's answer: all but the addresses that are closed to it. */
#pragma once

#include "api/model/dns/dns_message.h"

struct dns_rules {
	const struct cidr_list *closed;
	uint32_t ttl_max;
	const struct cidr_list *offered; /* the closed ones that are its services'; or NULL */
	bool hides_bindings;		 /* HTTPS and SVCB records, which advertise QUIC and ECH */
};

struct dns_answer {
	struct buffer message;
	struct dns_addresses addresses; /* those that the answer section gives */
	bool has_withheld;
};

/* data is a server's answer to the question of query. False if it makes no sense. */
bool dns_answer_adapt(struct dns_answer *answer, const uint8_t *data, size_t len,
		      const struct dns_query *query, const struct dns_rules *rules);
