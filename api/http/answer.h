/* The API's forms of answer: one JSON value, or a stream of JSON events, one to a line. */
#pragma once

#include <jansson.h>

#include "api/http/server.h"

/* These take their JSON value over. */
void answer_json(struct exchange *exchange, unsigned status, json_t *body);
/* The first event begins a 200 answer. */
void answer_event(struct exchange *exchange, json_t *event);

/* Finishes the answer: with the status or, if events have gone out, with an "error" event. */
void answer_error(struct exchange *exchange, unsigned status, const char *format, ...)
	printf_like(3, 4);

json_t *json_base64(const void *data, size_t len);
bool client_wants_events(const struct exchange *exchange);
