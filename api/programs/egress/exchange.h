/* One request and its answer, in either version of HTTP. */
#pragma once

#include "api/programs/egress/connection.h"
#include "api/programs/egress/secrets/answer_body.h"

struct exchange {
	LIST_ENTRY(exchange) link;
	struct connection *connection;
	char *method, *path; /* with no query */
	bool overrides_itself;
	json_t *used_secrets;
	struct needles *needles; /* or NULL */
	struct answer_body body;

	unsigned status;
	uint64_t sent, received;
	/* Unless it is "allowed", the guest gets an answer of ours, with the status and the reason.
	 */
	const char *verdict;
	char reason[REASON_SIZE];
	bool is_under_way, is_noted;
};

/* Judges a request, and makes its headers what the server is to get. */
struct exchange *exchange_begin(struct connection *connection, const char *method,
				const char *target, struct header_list *headers);
/* For one that could not be read. */
struct exchange *exchange_begin_unread(struct connection *connection, unsigned status,
				       const char *problem);
/* Makes an answer's headers what the guest is to get. If it is false, the exchange has failed. */
bool exchange_take_head(struct exchange *exchange, unsigned status, struct header_list *headers);
bool exchange_take_trailers(struct exchange *exchange, struct header_list *trailers);
/* Whether an answer with this status has one. */
bool exchange_expects_body(const struct exchange *exchange, unsigned status);
void exchange_fail(struct exchange *exchange, const char *reason);
void exchange_end(struct exchange *exchange);

bool exchange_is_allowed(const struct exchange *exchange);
/* For one that is not. The caller frees the body, which it gives. */
char *exchange_explain(const struct exchange *exchange, struct header_list *headers);

/* Cuts the connection if its rules no longer allow one that is in progress. */
void exchanges_review(struct connection *connection);
