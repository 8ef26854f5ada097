/* What a registry asks for in WWW-Authenticate (RFC 9110, section 11.6.1). */
#pragma once

#include <stdbool.h>

struct challenge {
	bool basic, bearer;
	char *realm, *service, *scope; /* of Bearer; each may be NULL */
};

/* Adds the challenges in one header's value. */
void challenge_parse(struct challenge *challenge, const char *header);
void challenge_free(struct challenge *challenge);
