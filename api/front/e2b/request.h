/*
 * One request of an E2B client. It is served by a fiber, which asks the API's operations in turn.
 * What fails notes why in the request, and its handler just returns.
 */
#pragma once

#include "api/core/core.h"
#include "api/http/server.h"
#include "api/model/objects/caller.h"

#define ENVD_VERSION "0.6.4"
#define SANDBOX_GONE "The sandbox was not found"

struct request;
typedef void request_handler(struct request *request);

struct refusal {
	unsigned status; /* 0 while there is none */
	int guest_errno;
	unsigned retry_after_s;
	char message[2048];
};

struct request {
	struct core *core;
	struct fiber *fiber;
	request_handler *serve;
	const void *route;
	void *context; /* of one that runs in the background */

	/* NULL once it is answered or the client has gone, and in the background. */
	struct exchange *exchange;
	bool is_gone;
	json_t *headers; /* by their names in lower case */
	json_t *query;	 /* the values of a repeated name are joined with commas */
	json_t *input;	 /* the body, for a route that has a schema */
	char *in_path[2];
	char *origin;
	char peer[48];
	struct buffer body;
	uint64_t body_bytes; /* that the client has announced */
	bool has_whole_body;

	struct caller caller;
	bool has_been_counted;
	char sandbox[MACHINE_ID_SIZE]; /* that a request to "envd" is for */
	struct refusal refusal;
};

/* It is served from the loop. NULL if it has been refused, for want of room. */
struct request *request_start(struct core *core, struct exchange *exchange, request_handler *serve);
/* One that has the same caller, no client, and outlives it. */
struct request *request_start_in_background(struct request *request, request_handler *serve,
					    void *context);
/* Ends what it is waiting for, as when its client leaves. */
void request_cancel(struct request *request);

/* Each gives false. The second is for a failure of the core's. */
bool request_refuse(struct request *request, unsigned status, const char *format, ...)
	printf_like(3, 4);
bool request_fail(struct request *request, const struct error *failure);
/* Forgets the refusal if it has this status, and gives whether it had. */
bool request_forgive(struct request *request, unsigned status);

/* Waits until body has grown or is complete. False if the client has gone. */
bool request_await_body(struct request *request);
/* Waits until body has len bytes, or is complete. */
bool request_await_bytes(struct request *request, size_t len);
/* Takes JSON off the front of a buffer, and gives NULL if it is none. */
json_t *take_json(struct buffer *text, size_t len);
/* Takes value over. */
struct buffer write_json(json_t *value);

/* These take the value over, which may be NULL for none. */
void request_answer(struct request *request, unsigned status, json_t *value);
void request_answer_with(struct request *request, unsigned status, const char *headers,
			 json_t *value);
/* An answer in pieces. Sending waits for a slow client, and gives false once that has gone. */
void request_begin(struct request *request, const char *type);
bool request_has_begun(const struct request *request);
bool request_send(struct request *request, const void *data, size_t len);
void request_finish(struct request *request, bool is_whole);
