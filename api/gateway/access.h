/* Whether a request shows a hosted port's token. */
#pragma once

#include "lib/proto/http.h"

enum access {
	ACCESS_NO_TOKEN,
	ACCESS_OTHER_ORIGIN, /* only the cookie has it, and another page caused the request */
	ACCESS_BY_URL,
	ACCESS_GRANTED,
};

enum access access_judge(const struct http_parser *request, const char *token);
