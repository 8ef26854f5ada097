/* Whether a connection or a request may go on, and how. */
#pragma once

#include "api/programs/egress/parse/header_list.h"
#include "api/programs/egress/rules/rules.h"

#define REASON_SIZE 400

/* Where the guest has connected to, and the name or the address that it has claimed, if any. */
struct target {
	struct cidr address;
	uint16_t port;
	char name[DNS_NAME_MAX + 1];
};

struct verdict {
	char refusal[REASON_SIZE]; /* empty if it is allowed */
	struct place server;	   /* a name to resolve, or else an address */
	char service[64];	   /* or empty */
	bool has_secrets;	   /* that are bound to it */
	bool has_request_rules;
	bool needs_allowing_rule; /* one of those must allow each request */
	bool is_about_name;	  /* so that no request may be for another */
};

/* Whether the verdict could depend on the name or the requests. If not, none is waited for. */
bool verdict_needs_first_bytes(const struct rules *rules, const struct target *target);
struct verdict verdict_on_connection(const struct rules *rules, const struct target *target);
/* Whatever name a connection to it may claim. */
bool verdict_opens_address(const struct rules *rules, const struct cidr *address, uint16_t port);
/* For one that the server's name has resolved to. False, with the reason. */
bool verdict_on_address(const struct rules *rules, const struct verdict *verdict,
			const struct cidr *address, uint16_t port, char reason[REASON_SIZE]);

struct request {
	const char *method, *path; /* with no query */
	bool overrides_itself; /* with a header or a parameter that names another method or path */
};

bool request_overrides_itself(const char *target, const struct header_list *headers);
/* For one on a connection that is allowed. False, with the reason. */
bool verdict_on_request(const struct rules *rules, const struct target *target,
			const struct verdict *verdict, const struct request *request,
			char reason[REASON_SIZE]);

/* Its name, or else its address. Gives text. */
const char *target_host(const struct target *target, char text[CIDR_TEXT_SIZE]);
#define target_text(target) target_host(target, (char[CIDR_TEXT_SIZE]){ 0 })
