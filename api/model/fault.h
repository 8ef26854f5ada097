/*
 * Why something that was asked for is not done. A fault is the code of a struct error, beside the
 * errno values of the host's own failures. Each front puts it in its protocol's words.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

enum fault {
	FAULT_INVALID = 10000,
	FAULT_MALFORMED, /* the input does not fit the operation's schema */
	FAULT_UNAUTHORIZED,
	FAULT_FORBIDDEN,
	FAULT_NOT_FOUND,
	FAULT_WRONG_METHOD,
	FAULT_CONFLICT,
	FAULT_NAME_TAKEN,
	FAULT_WRONG_STATE,
	FAULT_TOO_LARGE,
	FAULT_RATE_LIMITED,
	FAULT_INTERNAL,
	FAULT_SANDBOX_FAILED,
	FAULT_PASSING, /* the same request is likely to work in a moment */
	FAULT_UNAVAILABLE,
};

#define FAULT_PASSING_SECONDS 1

/* Both give -1. The second is FAULT_INVALID, and its text follows the field's name. */
#define fault_set(err, fault, ...) \
	(error_format(err, 0, __VA_ARGS__), (err)->code = (fault), error_result())
#define fault_in(err, field, ...) \
	(error_format(err, 0, __VA_ARGS__), fault_name_field(err, field), -1)
void fault_name_field(struct error *err, const char *field);

enum fault fault_of(const struct error *failure);
/* Whether trying again later could help. */
bool fault_is_shortage(const struct error *failure);
/* For a failed insertion: words a FAULT_NAME_TAKEN. kind is like "a key". Gives -1. */
int fault_name_taken(struct error *err, const char *kind, const char *name);

/* As the API and the audit log know it. */
unsigned fault_status(enum fault fault);
const char *fault_code(enum fault fault);
/* As nodes tell each other, whatever their versions. */
const char *fault_name(enum fault fault);
enum fault fault_from_name(const char *name);
