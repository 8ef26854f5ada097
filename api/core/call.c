#include "api/core/call.h"

#include "api/base/aside.h"
#include "api/core/audit.h"
#include "api/core/revocation.h"
#include "api/model/schema.h"
#include "api/model/seal.h"
#include "api/store/store.h"

/* What checking or writing one value costs, in bytes of text. */
#define VALUE_COST 32

struct check {
	struct aside aside;
	struct call *call;
	json_t *schema;
	int result;
	struct error err;
};

struct call *call_new(struct core *core, struct operation *operation, const struct caller *caller,
		      const struct front *front, void *front_context)
{
	struct call *call = xcalloc(1, sizeof(*call));

	call->core = core;
	call->operation = operation;
	call->front = front;
	call->front_context = front_context;
	if (caller)
		call->caller = *caller;
	LIST_INSERT_HEAD(&core->calls, call, link);
	return call_keep(call);
}

struct call *call_keep(struct call *call)
{
	call->references++;
	return call;
}

static void destroy(evutil_socket_t fd, short what, void *context)
{
	autofree struct call *call = context;

	json_decref(call->input);
	json_decref(call->extra);
	json_decref(call->route);
	json_decref(call->result);
}

void call_release(struct call *call)
{
	if (--call->references == 0)
		event_base_once(loop_base(), -1, EV_TIMEOUT, destroy, call, NULL);
}

bool call_begin_answer(struct call *call)
{
	if (call->is_answered)
		return false;
	call->is_answered = true;
	call->hooks = NULL;
	waiter_cancel(&call->waiter);
	LIST_REMOVE(call, link);
	return true;
}

void call_close(struct call *call, unsigned status)
{
	call->is_over = true;
	audit_note_outcome(call, status);
	call_release(call);
}

void call_abandon(struct call *call, unsigned status)
{
	const struct call_hooks *hooks = call->hooks;

	call_begin_answer(call);
	if (hooks && hooks->on_abandoned)
		hooks->on_abandoned(call);
	if (call->on_unheard)
		call->on_unheard(call);
	/* A stream that its client leaves has succeeded, unless it was still making something. */
	call_close(call, status || call->then ? status : call->audit.status);
}

void call_take_body(struct call *call, bool complete)
{
	if (call->hooks && call->hooks->on_body)
		call->hooks->on_body(call, complete);
}

void call_note_drained(struct call *call)
{
	if (call->hooks && call->hooks->on_drained)
		call->hooks->on_drained(call);
}

void call_hold_body(struct call *call, bool hold)
{
	call->holds_body = hold;
	if (!call->is_over)
		call->front->hold_body(call, hold);
}

bool call_is_congested(const struct call *call)
{
	return !call->is_over && call->front->is_congested(call);
}

int call_require_few_alike(const struct call *call, unsigned most, struct error *err)
{
	const struct call *each;
	unsigned count = 0;

	LIST_FOREACH(each, &call->core->calls, link)
		count += each->operation == call->operation &&
			 each->caller.account.serial == call->caller.account.serial;
	if (count <= most)
		return 0;
	return fault_set(
		err, FAULT_UNAVAILABLE,
		"%u such requests of this account are running already; wait for one to end", most);
}

size_t call_cost_of(json_t *value)
{
	struct json_extent extent = { 0 };

	json_measure(value, &extent, ASIDE_BYTES_MIN / VALUE_COST);
	return extent.text_bytes + extent.values * VALUE_COST;
}

/* With our key, or the database would confirm a guess at the request's variables. */
static void take_fingerprint(struct call *call)
{
	autojson json_t *body = json_copy(call->input);

	json_object_del(body, IDEMPOTENCY_KEY);
	json_object_del(body, "sandbox");
	autofree char *dumped = json_dumps(body, JSON_COMPACT | JSON_SORT_KEYS);
	autofree char *text = xasprintf("%s %s", text_field(call->input, "sandbox"), dumped);

	seal_fingerprint(text, call->fingerprint, REQUEST_HASH_DIGITS);
}

static void check_input(struct aside *aside)
{
	struct check *check = container_of(aside, struct check, aside);

	check->result = schema_check(check->schema, check->call->input, &check->err);
	if (check->schema && check->result == 0 && given(check->call->input, IDEMPOTENCY_KEY))
		take_fingerprint(check->call);
}

void call_carry_out(struct call *call)
{
	struct core *core = call->core;
	uint64_t access_changes = store_access_changes(core->store);

	call->has_begun = true;
	call->then = NULL;
	call->operation->run(call_keep(call));
	store_unlock(core->store);
	if (access_changes != store_access_changes(core->store))
		core_wake(core, CHORE_REVOCATION);
	call_release(call);
}

void call_become(struct call *call, struct operation *operation)
{
	call->operation = operation;
	if (!call->core->cluster || !call->core->cluster->route(call))
		call_carry_out(call);
}

static void dispatch(struct aside *aside)
{
	autofree struct check *check = container_of(aside, struct check, aside);
	struct call *call = check->call;
	struct core *core = call->core;

	json_object_update(call->input, call->extra);
	if (check->result < 0)
		call_fail(call, &check->err);
	else if (core->stopping && !(call->operation->traits & TRAIT_WHILE_STOPPING))
		call_refuse(call, FAULT_UNAVAILABLE, "the daemon is stopping");
	else if (core_is_due_within(core, CHORE_REVOCATION, 0) && revocation_has_come(call))
		call_refuse(call, FAULT_UNAUTHORIZED,
			    "the key or the sign-in has ended in the meantime");
	else if (!call->is_answered)
		call_become(call, call->operation);
	call_release(call);
}

void call_run(struct call *call, json_t *input)
{
	struct check *check = xcalloc(1, sizeof(*check));

	call->input = input;
	*check = (struct check){ { check_input, .done = dispatch },
				 call_keep(call),
				 .schema = call->is_forwarded ? NULL
							      : operation_schema(call->operation) };
	aside_start(&check->aside, check->schema ? call_cost_of(input) : 0);
}

static void on_progress(struct waiter *waiter, const char *message)
{
	call_progress(container_of(waiter, struct call, waiter), message);
}

static void on_done(struct waiter *waiter, const struct error *failure)
{
	struct call *call = container_of(waiter, struct call, waiter);

	if (failure)
		call_fail(call, failure);
	else
		call->then(call);
}

struct waiter *call_await(struct call *call, const char *subject, void (*then)(struct call *call))
{
	copy_text(call->subject, subject);
	call->then = then;
	call->waiter = (struct waiter){ .on_progress = on_progress, .on_done = on_done };
	return &call->waiter;
}

static int do_work(struct job *job, struct error *err)
{
	struct call *call = container_of(job, struct call, job);

	return call->work(call, err);
}

static void on_worked(struct job *job, const struct error *failure)
{
	struct call *call = container_of(job, struct call, job);

	if (failure)
		call_fail(call, failure);
	else if (call->then)
		call->then(call);
	else
		call_give(call, json_incref(call->result));
	call_release(call);
}

void call_start_job(struct call *call, int (*work)(struct call *call, struct error *err),
		    void (*then)(struct call *call))
{
	call->work = work;
	call->then = then;
	call->job = (struct job){ .work = do_work, .done = on_worked };
	job_start(&call_keep(call)->job);
}
