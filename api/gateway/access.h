/* Whether a request shows a hosted port's token. */
#pragma once

#include "api/model/objects/rows.h"
#include "lib/proto/http.h"

enum access {
	ACCESS_NO_TOKEN,
	ACCESS_OTHER_ORIGIN, /* only the cookie has it, and another page caused the request */
	ACCESS_BY_URL,
	ACCESS_GRANTED,
};

enum access access_judge(const struct http_parser *request, const char *token);
/* Whether it would resume the port's sandbox. A stranger's does not. */
bool access_wakes(const struct http_parser *request, const struct port_row *port);
