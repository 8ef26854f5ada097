/*
 * One request for an operation, whichever front it came by. A front makes the call, has it
 * admitted, and runs it with its input. The operation answers once, then or later. The call stays
 * valid until the loop goes on after that, and further answers do nothing.
 */
#pragma once

#include <event2/bufferevent.h>

#include "api/base/job.h"
#include "api/base/waiter.h"
#include "api/core/core.h"
#include "api/core/operation.h"
#include "api/model/objects/caller.h"

#define EVENTS_TYPE "application/x-ndjson"
#define STREAM_PROTOCOL "sandboxer-tcp"
#define IDEMPOTENCY_KEY "Idempotency-Key"

struct call;

struct failure {
	enum fault fault;
	const char *message;
	int guest_errno; /* or 0 */
	json_t *paths;	 /* for which a share was refused, or NULL */
	unsigned retry_after_s;
};

/* Where the answer goes. After give, end, fail and cut, the front must forget the call. */
struct front {
	/* It may take json over, which is NULL for an answer with no value. */
	void (*give)(struct call *call, unsigned status, struct buffer *json);
	/* A piece of a stream. call->stream_type is NULL until after the first. */
	void (*write)(struct call *call, const char *type, const void *data, size_t len);
	void (*end)(struct call *call);
	void (*fail)(struct call *call, const struct failure *failure);
	/* Hangs up, and abandons the call. */
	void (*cut)(struct call *call);
	void (*hold_body)(struct call *call, bool hold);
	bool (*is_congested)(const struct call *call);
	/* An object with "tls", "headers", and the "origin" by which the client knows this node. */
	json_t *(*describe_client)(const struct call *call);
	/* Joins the client to a stream in both directions, until the call is abandoned. May be
	 * NULL. */
	void (*join)(struct call *call, struct bufferevent *stream);
};

/* For an operation that answers later. Any may be NULL, and none is called after the answer. */
struct call_hooks {
	/* There is more in call->body, which it may consume; or that is complete. */
	void (*on_body)(struct call *call, bool complete);
	void (*on_drained)(struct call *call);
	void (*on_abandoned)(struct call *call);
};

struct call {
	LIST_ENTRY(call) link;
	struct core *core;
	struct operation *operation;
	struct caller caller; /* all zeroes for a public operation */
	json_t *input;	      /* it fits the operation's schema */
	json_t *extra;	   /* fields that only a front can add to that, after the check; or NULL */
	json_t *route;	   /* in a cluster: where it has been, which goes along to the next node */
	bool is_forwarded; /* another node has admitted it */
	bool has_begun;	   /* its operation has been run */
	bool holds_body;   /* as its operation last said */
	bool is_follow_up; /* its request has been counted towards the rate already */
	char fingerprint[REQUEST_HASH_DIGITS + 1]; /* of an input with an Idempotency-Key */

	const struct front *front;
	void *front_context;
	char peer[48]; /* the client's address */
	unsigned port; /* that it has reached */
	bool wants_events;
	bool wants_stream;   /* the client has asked to switch to STREAM_PROTOCOL */
	struct buffer *body; /* of an operation that streams it */
	uint64_t body_bytes; /* that are to come, if the client has said */

	const struct call_hooks *hooks;
	/* If the client does not get the answer, even one that is decided. May be NULL. */
	void (*on_unheard)(struct call *call);
	void *context;		       /* the operation's, as the next are */
	char subject[IMAGE_NAME_SIZE]; /* the id or the name of what the answer will describe */
	json_t *result;
	bool skips_sync; /* it has stored nothing that the answer must wait for */

	char answer_header[64]; /* a whole line for an HTTP answer in one piece, or empty */
	const char *stream_type;
	bool is_answered, is_over;
	unsigned references;

	struct audit_outcome audit;
	struct waiter waiter;
	struct job job;
	int (*work)(struct call *call, struct error *err);
	void (*then)(struct call *call);
};

/* For fronts */

struct call *call_new(struct core *core, struct operation *operation, const struct caller *caller,
		      const struct front *front, void *front_context);
/* Applies the caller's rate and rights, and begins the audit record. It answers if it gives false.
 */
bool call_admit(struct call *call);
/* Takes input over, checks it and runs the operation. */
void call_run(struct call *call, json_t *input);
void call_take_body(struct call *call, bool complete);
void call_note_drained(struct call *call);
/* The client has gone, with no answer or with the front's own, of this status. */
void call_abandon(struct call *call, unsigned status);
/* Counts a request against its account's rate. Gives 0, or with the fault the seconds to wait. */
unsigned caller_take_from_rate(struct core *core, const struct caller *caller, struct error *err);
/* Whether the caller has what the operation needs. */
bool call_would_be_admitted(const struct caller *caller, const struct operation *operation);

/* For routing. The second is for an operation that has found out which sandbox it is about. */
void call_carry_out(struct call *call);
void call_become(struct call *call, struct operation *operation);

/* For operations */

/* These take the value over. With none, the answer is empty. */
void call_give(struct call *call, json_t *value);
/* For a value that is made from this many bytes. make runs aside, and frees its source. */
void call_give_from(struct call *call, json_t *(*make)(void *source), void *source, size_t bytes);
void call_give_text(struct call *call, unsigned status, struct buffer *json);
/* An array of them, which end the stream. */
void call_give_events(struct call *call, json_t *events);
/* An empty answer, or for a result below 0 the failure. */
void call_give_outcome(struct call *call, int result, const struct error *err);
/* The value, or with none the failure. */
void call_give_or_fail(struct call *call, json_t *value, const struct error *err);

/* The first of these begins a stream, which call_end or a failure ends. */
void call_event(struct call *call, json_t *event);
void call_write(struct call *call, const char *type, const void *data, size_t len);
/* An event for a client that wants those, and otherwise nothing. */
void call_progress(struct call *call, const char *message);
void call_end(struct call *call);

/* These give false. The third is FAULT_INVALID, and its text follows the field's name. */
bool call_fail(struct call *call, const struct error *failure);
bool call_refuse(struct call *call, enum fault fault, const char *format, ...) printf_like(3, 4);
bool call_refuse_field(struct call *call, const char *field, const char *format, ...)
	printf_like(3, 4);
bool call_fail_with(struct call *call, const struct failure *failure);

void call_hold_body(struct call *call, bool hold);
bool call_is_congested(const struct call *call);

/* Gives what to hand to work in the background. A failure is answered here, and success by then. */
struct waiter *call_await(struct call *call, const char *subject, void (*then)(struct call *call));
/* Runs work as a job, which may read the input and set the result. With no then, that is given. */
void call_start_job(struct call *call, int (*work)(struct call *call, struct error *err),
		    void (*then)(struct call *call));

/* Refuses it if its account has more than this many calls of its operation without an answer. */
int call_require_few_alike(const struct call *call, unsigned most, struct error *err);
/* Keep it valid for longer. */
struct call *call_keep(struct call *call);
void call_release(struct call *call);
/* For answer.c: the answer is decided, and then it has gone to the front. */
bool call_begin_answer(struct call *call);
void call_close(struct call *call, unsigned status);
/* In bytes, as aside_start takes them. */
size_t call_cost_of(json_t *value);
