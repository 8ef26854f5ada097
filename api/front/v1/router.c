#include "api/front/v1/router.h"

#include "api/core/audit.h"
#include "api/front/v1/answers.h"
#include "api/front/v1/request.h"
#include "api/http/headers.h"

struct operation *router_find(struct operation *table, const struct exchange *exchange,
			      struct buffer *methods)
{
	char in_path[HTTP_PARAMS_MAX][HTTP_PARAM_SIZE];

	for (struct operation *operation = table; operation && operation->id; operation++) {
		if (!http_match(operation->pattern, buffer_text(&exchange->request.target),
				in_path))
			continue;
		if (text_equal(operation->method, http_method(&exchange->request)))
			return operation;
		buffer_printf(methods, "%s%s", methods->len ? ", " : "", operation->method);
	}
	return NULL;
}

void router_serve(struct core *core, struct exchange *exchange, const struct caller *caller,
		  struct operation *more)
{
	autobuffer struct buffer methods = { 0 }, why = { 0 };
	struct operation *operation = router_find(operations, exchange, &methods)
					      ?: router_find(more, exchange, &methods);
	bool is_public =
		operation && operation->traits & TRAIT_PUBLIC && !(caller && *caller->inside);
	const char *secret = head_bearer(&exchange->request);
	struct error err;
	unsigned wait;

	if (is_public || (caller && operation)) {
		struct call *call = request_to_call(core, exchange, operation,
						    is_public ? NULL : caller, &http_front);

		if (is_public || call_admit(call))
			request_read_input(call);
	} else if (!caller) {
		if (operation && *secret)
			audit_note_refused_key(core, operation, secret, exchange_peer(exchange));
		http_refuse(
			exchange,
			&(struct failure){
				FAULT_UNAUTHORIZED,
				.message =
					"a valid key is needed: send \"Authorization: Bearer "
					"KEY\"; the owner's is in owner.key in the state folder" });
	} else if ((wait = caller_take_from_rate(core, caller, &err))) {
		http_refuse(exchange, &(struct failure){ FAULT_RATE_LIMITED, err.text,
							 .retry_after_s = wait });
	} else {
		if (methods.len)
			buffer_printf(&why, "this path takes only %s", methods.data);
		else
			buffer_printf(&why, "there is no route %.200s",
				      buffer_text(&exchange->request.target));
		http_refuse(exchange,
			    &(struct failure){ methods.len ? FAULT_WRONG_METHOD : FAULT_NOT_FOUND,
					       .message = why.data });
	}
}
