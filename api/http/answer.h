/* The API's forms of answer: one JSON value, JSON events one to a line, or a stream of bytes. */
#pragma once

#include <jansson.h>

#include "api/http/server.h"

void answer_json_text(struct exchange *exchange, unsigned status, const struct buffer *text);
/* These take their JSON value over. */
void answer_json(struct exchange *exchange, unsigned status, json_t *body);
void answer_json_with(struct exchange *exchange, unsigned status, const char *headers,
		      json_t *body);
/* For a body that is made from this many bytes. make runs aside, and frees what it is made from. */
void answer_json_from(struct exchange *exchange, unsigned status, json_t *(*make)(void *source),
		      void *source, size_t bytes);
/* The first event begins a 200 answer. */
void answer_event(struct exchange *exchange, json_t *event);

/* An event for a client that wants those, and otherwise nothing. */
void answer_progress(struct exchange *exchange, const char *message);

/* The first call begins a 200 answer of this type. */
void answer_bytes(struct exchange *exchange, const char *type, const void *data, size_t len);

/*
 * Finishes the answer: with the status; if events have gone out, with an "error" event; if bytes
 * have, by breaking off.
 */
void answer_error(struct exchange *exchange, unsigned status, const char *format, ...)
	printf_like(3, 4);
/* The same, with the name of the errno value that a guest gave, unless that is 0. */
void answer_errno(struct exchange *exchange, unsigned status, int code, const char *message);
void answer_too_many(struct exchange *exchange, unsigned seconds, const char *who,
		     uint64_t per_minute);

json_t *json_base64(const void *data, size_t len);
/* 0 gives null. */
json_t *json_from_time(uint64_t wall_ns);
bool client_wants_events(const struct exchange *exchange);
