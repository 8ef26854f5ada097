/*
 * An operation of the API, called for an E2B request with its caller's rights. This is the front
 * of that call. Each function takes its JSON arguments over, and waits.
 */
#pragma once

#include "api/core/call.h"
#include "api/front/e2b/request.h"

struct step {
	struct request *request;
	struct call *call; /* NULL once it is over */
	struct buffer sent, received;
	bool is_held, has_begun;
	struct refusal refusal;
};

/* The operation's name is one of the API's, or of those in unlisted.c. extra may be NULL. */
void step_open(struct step *step, struct request *request, const char *operation, json_t *input,
	       json_t *extra);
/* As when a client hangs up, if it is not over. */
void step_close(struct step *step);
#define autostep __attribute__((cleanup(step_close)))

/* A piece of its body. False if that is of no more use: step_answer tells why. */
bool step_send(struct step *step, const void *data, size_t len, bool is_last);
/* Its whole answer, or JSON's null for none. NULL for a failure. */
json_t *step_answer(struct step *step);
/* Until its stream has begun, or with false has failed. */
bool step_await_stream(struct step *step);
/* Until received has something. False at the end, which may be a failure. */
bool step_await_bytes(struct step *step);
/* Its next event, or JSON's null at the deadline. NULL at the end, which may be a failure. */
json_t *step_next_event(struct step *step, uint64_t deadline_ns);

/* All of that, for one with no streams. */
json_t *ask_with(struct request *request, const char *operation, json_t *input, json_t *extra);
#define ask(request, operation, ...) ask_with(request, operation, json_pack(__VA_ARGS__), NULL)
/* For an answer that is of no interest. */
bool succeeds(json_t *answer);
/* Every page of a list, whose items are in that field. */
json_t *ask_all(struct request *request, const char *operation, json_t *input, const char *field);

/* The caller's notes. Putting one takes its body over, and waits until that is safely stored. */
json_t *note_get(struct request *request, const char *kind, const char *name);
json_t *note_list(struct request *request, const char *kind);
bool note_put(struct request *request, const char *kind, const char *name, json_t *body);
