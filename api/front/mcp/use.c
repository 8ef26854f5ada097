#include "api/front/mcp/use.h"

#include "api/base/fiber.h"
#include "api/front/mcp/results.h"

/* A page of a list stays below this. */
#define ANSWER_MAX (32 * MIB)
#define FIRST_PROGRESS_MS 1000
#define PROGRESS_MS 5000

static void forget_answer(struct tool_use *use)
{
	buffer_free(&use->body);
	json_decrefp(&use->value);
	json_decrefp(&use->failure);
}

static void on_answer(void *context, const struct tool_answer *answer)
{
	struct tool_use *use = context;

	if (answer->code) {
		use->failure = result_of_failure(answer->code, answer->message);
	} else {
		use->value = json_incref(answer->value);
		buffer_append(&use->body, buffer_text(answer->body), answer->body->len);
	}
	use->pending = NULL;
	fiber_wake(use->fiber);
}

static json_t *ask(struct tool_use *use, const char *operation, json_t *input, json_t *extra)
{
	forget_answer(use);
	use->pending = tool_call_start(&(struct tool_request){
		use->call, operation_named(operation), input, ANSWER_MAX, on_answer, use,
		.extra = extra, .is_follow_up = use->has_asked });
	use->has_asked = true;
	while (use->pending) {
		if (!use->is_cancelled && use->progress_ns <= clock_now_ns()) {
			use->on_progress(use, (clock_now_ns() - use->started_ns) / NS_PER_S);
			use->progress_ns = clock_deadline(PROGRESS_MS);
		}
		fiber_wait(use->is_cancelled ? UINT64_MAX : use->progress_ns);
	}
	return use->value;
}

json_t *use_ask_with(struct tool_use *use, const char *operation, json_t *input, json_t *extra)
{
	autojson json_t *owned_input = input, *owned_extra = extra;

	return use->is_cancelled ? NULL : ask(use, operation, owned_input, owned_extra);
}

json_t *use_ask(struct tool_use *use, const char *operation, json_t *input)
{
	return use_ask_with(use, operation, input, NULL);
}

void use_clean_up(struct tool_use *use, const char *operation, json_t *input)
{
	ask(use, operation, input, NULL);
	json_decref(input);
}

static void run(void *context)
{
	struct tool_use *use = context;
	json_t *result = use->run(use, use->arguments) ?: json_incref(use->failure);

	forget_answer(use);
	if (use->is_cancelled)
		json_decrefp(&result);
	use->on_end(use, result);
}

bool use_start(struct tool_use *use)
{
	use->started_ns = clock_now_ns();
	use->progress_ns = clock_deadline(FIRST_PROGRESS_MS);
	use->fiber = fiber_start(run, use);
	return use->fiber;
}

void use_cancel(struct tool_use *use)
{
	if (use->is_cancelled)
		return;
	use->is_cancelled = true;
	tool_call_cancel(use->pending);
	use->pending = NULL;
	fiber_wake(use->fiber);
}
