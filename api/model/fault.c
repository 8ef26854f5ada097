#include "api/model/fault.h"

#include <errno.h>

#include "lib/base/text.h"

#define ROW(fault, ...) [FAULT_##fault - FAULT_INVALID] = { #fault, __VA_ARGS__ }

static const struct {
	const char *name;
	unsigned status;
	const char *code;
} faults[] = {
	ROW(INVALID, 400, "invalid_request"),
	ROW(MALFORMED, 400, "invalid_request"),
	ROW(UNAUTHORIZED, 401, "unauthorized"),
	ROW(FORBIDDEN, 403, "forbidden"),
	ROW(NOT_FOUND, 404, "not_found"),
	ROW(WRONG_METHOD, 405, "method_not_allowed"),
	ROW(CONFLICT, 409, "conflict"),
	ROW(NAME_TAKEN, 409, "conflict"),
	ROW(WRONG_STATE, 409, "conflict"),
	ROW(TOO_LARGE, 413, "too_large"),
	ROW(RATE_LIMITED, 429, "rate_limited"),
	ROW(INTERNAL, 500, "internal"),
	ROW(SANDBOX_FAILED, 502, "sandbox_failed"),
	ROW(PASSING, 503, "unavailable"),
	ROW(UNAVAILABLE, 503, "unavailable"),
};

void fault_name_field(struct error *err, const char *field)
{
	struct error problem = *err;

	error_format(err, 0, "\"%s\" %s", field, problem.text);
	err->code = FAULT_INVALID;
}

enum fault fault_of(const struct error *failure)
{
	if (failure->code >= FAULT_INVALID && failure->code <= FAULT_UNAVAILABLE)
		return failure->code;
	return failure->code == ENOSPC || failure->code == EAGAIN ? FAULT_UNAVAILABLE
								  : FAULT_INTERNAL;
}

bool fault_is_shortage(const struct error *failure)
{
	int code = failure->code;

	return code == ENOSPC || code == EDQUOT || code == ENOMEM || code == EAGAIN ||
	       code == EMFILE || code == ENFILE;
}

int fault_name_taken(struct error *err, const char *kind, const char *name)
{
	if (err->code != FAULT_NAME_TAKEN)
		return -1;
	return fault_set(err, FAULT_NAME_TAKEN,
			 "%s named %s exists already; choose another name or delete it", kind,
			 name);
}

unsigned fault_status(enum fault fault)
{
	return faults[fault - FAULT_INVALID].status;
}

const char *fault_code(enum fault fault)
{
	return faults[fault - FAULT_INVALID].code;
}

const char *fault_name(enum fault fault)
{
	return faults[fault - FAULT_INVALID].name;
}

enum fault fault_from_name(const char *name)
{
	for (enum fault fault = FAULT_INVALID; fault <= FAULT_UNAVAILABLE; fault++)
		if (text_equal(fault_name(fault), name))
			return fault;
	return FAULT_INTERNAL;
}
