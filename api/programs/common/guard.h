/* Holds libcurl to the rules of lib/net/destination.h. sbx-image uses it too. */
#pragma once

#include <curl/curl.h>
#include <jansson.h>
#include <stdbool.h>

struct guard {
	const json_t *rules;
	bool has_refused;
};

/* Each address is judged as it is about to be connected to, so no look-up can come in between. */
void guard_install(struct guard *guard, CURL *curl);
