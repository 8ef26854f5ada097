/* Changes in a folder: as a stream, or kept by a watcher until its client asks. */
#include "api/base/fiber.h"
#include "api/core/lifecycle/sandbox.h"
#include "api/front/e2b/connect.h"
#include "api/front/e2b/entries.h"
#include "api/front/e2b/handlers.h"
#include "api/front/e2b/step.h"

#define KEPT_MAX (8 * MIB)
#define EVENT_COST 256
#define WATCHERS_MAX 256 /* of one account */
#define UNASKED_MS (UINT64_C(3600) * 1000)

struct watcher {
	LIST_ENTRY(watcher) link;
	char id[MACHINE_ID_SIZE], sandbox[MACHINE_ID_SIZE];
	int64_t account;
	struct request *request; /* its own, in the background */
	struct request *creator; /* while that waits for the watch to begin */
	json_t *events;
	size_t bytes;
	uint64_t end_ns;
	bool has_ended;
};

static LIST_HEAD(, watcher) watchers;

static bool begin(struct request *request, struct step *step)
{
	json_t *input =
		entries_place(request, text_field(request->input, "path"), connect_user(request));

	json_object_set_new(input, "recursive",
			    json_boolean(flag_or(request->input, "recursive", false)));
	step_open(step, request, "watchFiles", input, entries_as_e2b());
	return succeeds(step_next_event(step, UINT64_MAX));
}

/* JSON's null at the deadline, and NULL at the end. */
static json_t *next_change(struct request *request, struct step *step, uint64_t deadline_ns)
{
	static const char *const types[][2] = { { "created", "CREATE" },
						{ "modified", "WRITE" },
						{ "removed", "REMOVE" },
						{ "movedAway", "RENAME" },
						{ "attributes", "CHMOD" } };
	autojson json_t *event = step_next_event(step, deadline_ns);
	const json_t *entry =
		flag_or(request->input, "includeEntry", false) ? given(event, "entry") : NULL;

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (text_equal(text_field(event, "change"), types[i][0]))
			return json_pack("{sO ss+ so*}", "name", given(event, "path"), "type",
					 "EVENT_TYPE_", types[i][1], "entry",
					 entry ? entries_to_json(entry) : NULL);
	if (given(event, "change"))
		request_refuse(request, 500,
			       "changes came too fast, and some were lost; watch again");
	return json_is_null(event) ? json_null() : NULL;
}

void e2b_watch(struct request *request)
{
	autostep struct step step;
	json_t *change;

	if (!begin(request, &step))
		return;
	connect_send(request, json_pack("{s{}}", "start"));
	while ((change = next_change(request, &step, connect_next_sign_of_life(request))))
		connect_send(request, json_is_null(change)
					      ? json_pack("{s{}}", "keepalive")
					      : json_pack("{so}", "filesystem", change));
	if (!request->refusal.status)
		connect_end(request);
}

static void gather(struct watcher *watcher, struct step *step)
{
	for (json_t *change; clock_ms_until(watcher->end_ns) &&
			     (change = next_change(watcher->request, step, watcher->end_ns));) {
		struct json_extent extent = { 0 };

		if (json_is_null(change))
			continue;
		json_measure(change, &extent, SIZE_MAX);
		json_array_append_new(watcher->events, change);
		if ((watcher->bytes += extent.text_bytes + EVENT_COST) > KEPT_MAX) {
			request_refuse(
				watcher->request, 500,
				"too many changes have waited; watch again, and ask more often");
			return;
		}
	}
}

/* After its watch has ended, it stays to tell why. */
static void run_watcher(struct request *request)
{
	autofree struct watcher *watcher = request->context;
	struct step step;
	bool has_begun = begin(request, &step);

	watcher->creator->refusal = request->refusal;
	watcher->creator->context = NULL;
	fiber_wake(watcher->creator->fiber);
	if (has_begun)
		gather(watcher, &step);
	step_close(&step);
	watcher->has_ended = true;
	while (has_begun && !request->is_gone && clock_ms_until(watcher->end_ns) &&
	       sandbox_is_ready(request->core, watcher->sandbox))
		fiber_wait(watcher->end_ns);
	LIST_REMOVE(watcher, link);
	json_decref(watcher->events);
}

void e2b_create_watcher(struct request *request)
{
	struct watcher *watcher;
	char id[MACHINE_ID_SIZE];
	unsigned count = 0;

	LIST_FOREACH(watcher, &watchers, link)
		count += watcher->account == request->caller.account.serial;
	if (count >= WATCHERS_MAX) {
		request_refuse(request, 429, "an account has at most %d watchers; stop some",
			       WATCHERS_MAX);
		return;
	}
	request->context = watcher = xcalloc(1, sizeof(*watcher));
	if (!(watcher->request = request_start_in_background(request, run_watcher, watcher))) {
		free(watcher);
		return;
	}
	random_hex(id, MACHINE_ID_DIGITS);
	copy_text(watcher->id, id);
	copy_text(watcher->sandbox, request->sandbox);
	watcher->account = request->caller.account.serial;
	watcher->creator = request;
	watcher->events = json_array();
	watcher->end_ns = clock_deadline(UNASKED_MS);
	LIST_INSERT_HEAD(&watchers, watcher, link);
	while (request->context)
		fiber_wait(UINT64_MAX);
	if (!request->refusal.status)
		request_answer(request, 200, json_pack("{ss}", "watcherId", id));
}

static struct watcher *find(struct request *request)
{
	struct watcher *watcher;

	LIST_FOREACH(watcher, &watchers, link)
		if (text_equal(watcher->sandbox, request->sandbox) &&
		    text_equal(watcher->id, text_field(request->input, "watcherId")) &&
		    !watcher->request->is_gone)
			return watcher;
	request_refuse(request, 404,
		       "there is no such watcher; one ends when its sandbox is paused, or is not "
		       "asked for an hour");
	return NULL;
}

/* Asking the guest first gives it the time to tell of what the client has just done. */
void e2b_poll_watcher(struct request *request)
{
	struct watcher *watcher =
		succeeds(ask_with(request, "statFile",
				  entries_place(request, "/", json_string("0")), NULL))
			? find(request)
			: NULL;

	if (!watcher)
		return;
	if (watcher->has_ended && !json_array_size(watcher->events) &&
	    watcher->request->refusal.status) {
		request->refusal = watcher->request->refusal;
		request_cancel(watcher->request);
		return;
	}

	json_t *events = watcher->events;

	watcher->events = json_array();
	watcher->bytes = 0;
	watcher->end_ns = clock_deadline(UNASKED_MS);
	request_answer(request, 200, json_pack("{so}", "events", events));
}

void e2b_remove_watcher(struct request *request)
{
	struct watcher *watcher = find(request);

	if (!watcher)
		return;
	request_cancel(watcher->request);
	request_answer(request, 200, json_object());
}
