#include "api/front/e2b/sandboxes.h"

#include "api/base/fiber.h"
#include "api/core/callers.h"
#include "api/core/lifecycle/idle.h"
#include "api/core/lifecycle/sandbox.h"
#include "api/core/notes.h"
#include "api/front/e2b/egress.h"
#include "api/front/e2b/handlers.h"
#include "api/front/e2b/paging.h"
#include "api/front/e2b/step.h"
#include "api/front/e2b/templates.h"
#include "api/front/e2b/tokens.h"
#include "api/model/objects/scopes.h"

#define TIMEOUT_S_DEFAULT 300
#define KEYS_KEPT 16
#define CLIENT_ID "sandboxer"
#define NEVER "9999-01-01T00:00:00Z"
#define SAMPLE_MS 200
/* A client that asks for the metrics until now has read its clock a moment ago. */
#define SAMPLE_SLACK_S 5

bool sandboxes_is_up(const json_t *sandbox)
{
	const char *state = text_field(sandbox, "state");

	return text_equal(state, "running") || text_equal(state, "starting");
}

static json_t *domain_of(const struct settings *settings)
{
	return settings->https.port == PORT_HTTPS
		       ? json_string(settings->domain)
		       : json_sprintf("%s:%u", settings->domain, settings->https.port);
}

static json_t *identity_of(const json_t *sandbox, const json_t *note)
{
	const char *template = given_text(note, "template") ?: text_field(sandbox, "image");

	return json_pack("{ss ss ss ss ss sI sI}", "templateID", template, "alias", template,
			 "sandboxID", text_field(sandbox, "id"), "clientID", CLIENT_ID,
			 "envdVersion", ENVD_VERSION, "cpuCount", number_field(sandbox, "cpus"),
			 "memoryMB", number_field(sandbox, "memoryMib"));
}

json_t *sandboxes_to_listed(const json_t *sandbox, const json_t *note)
{
	json_t *listed = identity_of(sandbox, note), *mounts = json_array(), *volume;
	size_t i;

	json_array_foreach(given(sandbox, "volumes"), i, volume)
		json_array_append_new(
			mounts, json_pick(volume, (const char *const[]){ "name", "path", NULL }));
	json_object_update_new(listed,
			       json_pack("{ss ss sI ss sn sn sO so}", "startedAt",
					 text_field(sandbox, "createdAt"), "endAt",
					 given_text(sandbox, "expiresAt") ?: NEVER, "diskSizeMB",
					 number_field(sandbox, "diskMib"), "state",
					 sandboxes_is_up(sandbox) ? "running" : "paused",
					 "pausedRetentionSeconds", "expiresAt", "metadata",
					 given(sandbox, "labels"), "volumeMounts", mounts));
	return listed;
}

/* Ports that a revoked key has opened stay closed, until another key gets a token for them. */
static void note_key(struct request *request, json_t *note)
{
	const char *own = request->caller.key.id;
	json_t *keys = json_pack("[s]", own);
	struct caller earlier;

	for_each_text(key, given(note, "keys"))
		if (!text_equal(key, own) && json_array_size(keys) < KEYS_KEPT)
			json_array_append_new(keys, json_string(key));
	json_object_set_new(note, "keys", keys);
	if (!caller_has_scopes(&request->caller, SCOPE_EXEC) ||
	    (given(note, "portKey") &&
	     caller_from_key_id(request->core, text_field(note, "portKey"), &earlier,
				&(struct error){ 0 })))
		return;
	if (given(note, "portKey"))
		json_object_del(note, "isPublic");
	json_object_set_new(note, "portKey", json_string(own));
}

/* It does not wait for the note: without that, a sandbox only has its ports closed. */
static json_t *grant_access(struct request *request, const json_t *sandbox, json_t *note)
{
	const char *id = text_field(sandbox, "id");
	struct error err;

	note_key(request, note);
	if (notes_put(request->core, request->caller.account.serial, NOTE_OF_SANDBOX, id, id, note,
		      &err) < 0) {
		request_fail(request, &err);
		return NULL;
	}

	json_t *answer = identity_of(sandbox, note);

	json_object_update_new(answer,
			       json_pack("{so so? so}", "envdAccessToken",
					 token_make("sandbox", id, request->caller.key.id),
					 "trafficAccessToken",
					 caller_has_scopes(&request->caller, SCOPE_EXEC)
						 ? token_for_traffic(id, request->caller.key.id)
						 : NULL,
					 "domain", domain_of(request->core->settings)));
	return answer;
}

static json_int_t timeout_ms_of(const struct request *request)
{
	return (json_int_t)number_or(request->input, "timeout", TIMEOUT_S_DEFAULT) * 1000 ?: 1;
}

static bool set_lifetime(struct request *request, const char *id, json_int_t left_ms)
{
	return succeeds(ask(request, "setLifetime", "{ss sI}", "sandbox", id, "leftMs", left_ms));
}

/* Where its default name leads to this machine alone, no stranger can come. */
static bool is_private_node(const struct core *core)
{
	return text_equal(core->settings->domain, DEFAULT_DOMAIN) &&
	       (core->host->emulated || endpoint_is_loopback(&core->settings->https));
}

static json_t *new_note(struct request *request, const char *template)
{
	const json_t *network = given(request->input, "network");
	bool may_host = caller_has_scopes(&request->caller, SCOPE_NETWORK);
	bool is_public =
		flag_or(network, "allowPublicTraffic", may_host && is_private_node(request->core));

	if (is_public && !may_host) {
		request_refuse(request, 403,
			       "\"allowPublicTraffic\" needs a key with the scope \"network\"");
		return NULL;
	}
	return json_pack("{ss sb ss* sb}", "template", template, "isPublic", is_public,
			 "maskedHost", given_text(network, "maskRequestHost"), "autoResume",
			 flag_or(given(request->input, "autoResume"), "enabled", false));
}

static bool may_pause(struct request *request)
{
	return !request->caller.account.zero_retention ||
	       request_refuse(request, 400,
			      "this account has zero data retention, so a pause would delete the "
			      "sandbox; kill it instead");
}

static bool read_options(struct request *request, json_t *options, json_t *extra)
{
	const json_t *input = request->input;
	bool pauses = flag_or(input, "autoPause", false);

	json_object_update_new(
		options, json_pack("{sO* sO* sO* sO* sO* ss sO*}", "cpus", given(input, "cpuCount"),
				   "memoryMib", given(input, "memoryMB"), "labels",
				   given(input, "metadata"), "env", given(input, "envVars"),
				   "volumes", given(input, "volumeMounts"), "onExpiry",
				   !pauses				     ? "delete"
				   : flag_or(input, "autoPauseMemory", true) ? "stop"
									     : "halt",
				   IDEMPOTENCY_KEY, given(request->headers, "idempotency-key")));
	if (flag_or(given(input, "autoResume"), "enabled", false) && !pauses)
		return request_refuse(request, 400, "\"autoResume\" needs \"autoPause\"");
	return (!pauses || may_pause(request)) &&
	       egress_read(request, given(input, "network"), options, extra);
}

void e2b_create(struct request *request)
{
	const char *name = text_field(request->input, "templateID");
	autojson json_t *options = templates_resolve(request, name),
			*extra = json_pack("{sb sb}", "replacesLabels", true, "asE2b", true);
	autojson json_t *note = options ? new_note(request, name) : NULL;
	json_int_t timeout_ms = timeout_ms_of(request);

	if (!note || !read_options(request, options, extra))
		return;

	/* Each resume by a use brings a lifetime of this length. */
	json_int_t ttl_ms = flag_or(note, "autoResume", false)
				    ? MAX(timeout_ms, TIMEOUT_S_DEFAULT * 1000LL)
				    : timeout_ms;

	json_object_set_new(options, "ttlMs", json_integer(ttl_ms));

	autojson json_t *sandbox =
		ask_with(request, "createSandbox", json_incref(options), json_incref(extra));
	json_t *answer = sandbox && (ttl_ms == timeout_ms ||
				     set_lifetime(request, text_field(sandbox, "id"), timeout_ms))
				 ? grant_access(request, sandbox, note)
				 : NULL;

	if (answer)
		request_answer(request, 201, answer);
}

static json_t *find(struct request *request)
{
	return ask(request, "getSandbox", "{ss}", "sandbox", request->in_path[0]);
}

static json_t *note_of(struct request *request, const json_t *sandbox)
{
	return note_get(request, NOTE_OF_SANDBOX, text_field(sandbox, "id")) ?: json_object();
}

/* One that has none because it was not made for E2B keeps it that way. */
static bool lengthen(struct request *request, const json_t *sandbox, const json_t *note)
{
	const char *end = given_text(sandbox, "expiresAt");
	char wanted[CLOCK_TEXT_SIZE];

	clock_format(clock_wall_ns() + timeout_ms_of(request) * NS_PER_MS, wanted);
	if (end ? sandboxes_is_up(sandbox) && strcmp(end, wanted) >= 0
		: !given(note, "template") && !given(sandbox, "ttlMs"))
		return true;
	return set_lifetime(request, text_field(sandbox, "id"), timeout_ms_of(request));
}

/*
 * A short lifetime could run out during a boot, so the new one comes first. Not where its end
 * deletes, though: a sandbox that could not be resumed must stay.
 */
static bool resume(struct request *request, const json_t *sandbox, const json_t *note)
{
	const char *id = text_field(sandbox, "id");

	return (text_equal(text_field(sandbox, "onExpiry"), "delete") ||
		lengthen(request, sandbox, note)) &&
	       (flag_or(request->input, "memory", true) ||
		succeeds(ask(request, "stopSandbox", "{ss sb}", "sandbox", id, "keepMemory",
			     false))) &&
	       succeeds(ask(request, "resumeSandbox", "{ss}", "sandbox", id));
}

void e2b_connect(struct request *request)
{
	autojson json_t *sandbox = find(request);
	const char *id = text_field(sandbox, "id");

	if (!sandbox || !succeeds(ask(request, "grantAccess", "{ss}", "sandbox", id)))
		return;

	autojson json_t *earlier = note_of(request, sandbox);

	if ((!sandboxes_is_up(sandbox) && !resume(request, sandbox, earlier)) ||
	    !lengthen(request, sandbox, earlier))
		return;

	autojson json_t *note = note_of(request, sandbox);
	json_t *answer = grant_access(request, sandbox, note);

	if (answer)
		request_answer(request, sandboxes_is_up(sandbox) ? 200 : 201, answer);
}

bool sandboxes_reach(struct request *request)
{
	if (sandbox_runs(request->core, request->sandbox))
		return true;

	autojson json_t *sandbox = ask(request, "getSandbox", "{ss}", "sandbox", request->sandbox);
	autojson json_t *note = note_of(request, sandbox);
	bool wakes = flag_or(note, "autoResume", false) ||
		     text_after(text_field(sandbox, "stateReason"), STOPPED_AS_IDLE);

	if (!sandbox && !request_forgive(request, 404))
		return false;
	if (sandbox && (wakes || sandboxes_is_up(sandbox)))
		return sandboxes_is_up(sandbox) ||
		       succeeds(ask(request, "resumeSandbox", "{ss}", "sandbox", request->sandbox));
	return request_refuse(request, 502, SANDBOX_GONE);
}

void e2b_describe(struct request *request)
{
	autojson json_t *sandbox = find(request);

	if (!sandbox)
		return;

	autojson json_t *note = note_of(request, sandbox);
	json_t *answer = sandboxes_to_listed(sandbox, note), *network = egress_describe(sandbox);

	json_object_update_new(network,
			       json_pack("{sb ss*}", "allowPublicTraffic",
					 flag_or(note, "isPublic", false), "maskRequestHost",
					 given_text(note, "maskedHost")));
	json_object_update_new(
		answer,
		json_pack("{so so sb s{sb ss}}", "domain", domain_of(request->core->settings),
			  "network", network, "allowInternetAccess",
			  text_equal(text_field(sandbox, "network"), "internet"), "lifecycle",
			  "autoResume", flag_or(note, "autoResume", false), "onTimeout",
			  text_equal(text_field(sandbox, "onExpiry"), "delete") ? "kill"
										: "pause"));
	request_answer(request, 200, answer);
}

void e2b_kill(struct request *request)
{
	if (succeeds(ask(request, "deleteSandbox", "{ss}", "sandbox", request->in_path[0])))
		request_answer(request, 204, NULL);
}

/* The end of its lifetime would delete it while it is paused. */
void e2b_pause(struct request *request)
{
	autojson json_t *sandbox = find(request);
	const char *id = text_field(sandbox, "id");
	bool would_be_deleted = given(sandbox, "expiresAt") &&
				text_equal(text_field(sandbox, "onExpiry"), "delete");

	if (!sandbox || !may_pause(request))
		return;
	if (!sandboxes_is_up(sandbox)) {
		request_refuse(request, 409, "sandbox %s is paused already", id);
	} else if (would_be_deleted &&
		   !succeeds(ask(request, "setLifetime", "{ss}", "sandbox", id))) {
		return;
	} else if (succeeds(ask(request, "stopSandbox", "{ss sb}", "sandbox", id, "keepMemory",
				flag_or(request->input, "memory", true)))) {
		request_answer(request, 204, NULL);
	} else if (would_be_deleted && sandbox_runs(request->core, id)) {
		struct refusal cause = request->refusal;

		set_lifetime(request, id,
			     number_field(sandbox, "ttlMs") ?: TIMEOUT_S_DEFAULT * 1000LL);
		request->refusal = cause;
	}
}

void e2b_set_timeout(struct request *request)
{
	autojson json_t *sandbox = find(request);

	if (sandbox && !sandboxes_is_up(sandbox))
		request_refuse(request, 404, "sandbox %s is paused; connect to it first",
			       text_field(sandbox, "id"));
	else if (sandbox &&
		 set_lifetime(request, text_field(sandbox, "id"), timeout_ms_of(request)))
		request_answer(request, 204, NULL);
}

void e2b_fork(struct request *request)
{
	autojson json_t *made =
		ask(request, "forkSandbox", "{ss sO* sI sO*}", "sandbox", request->in_path[0],
		    "count", given(request->input, "count"), "ttlMs", timeout_ms_of(request),
		    IDEMPOTENCY_KEY, given(request->headers, "idempotency-key"));
	autojson json_t *all = json_array();
	json_t *copy;
	size_t i;

	json_array_foreach(given(made, "sandboxes"), i, copy) {
		autojson json_t *original =
			note_get(request, NOTE_OF_SANDBOX, text_field(copy, "parentId"));
		autojson json_t *note =
			json_pick(original, (const char *const[]){ "template", "maskedHost",
								   "autoResume", NULL });

		json_object_set_new(
			note, "isPublic",
			json_boolean(flag_or(original, "isPublic", false) &&
				     caller_has_scopes(&request->caller, SCOPE_NETWORK)));
		if (json_array_append_new(all, json_pack("{so}", "sandbox",
							 grant_access(request, copy, note))) < 0)
			return;
	}
	if (made)
		request_answer(request, 201, json_incref(all));
}

static json_t *sample_of(const json_t *before, const json_t *now)
{
	const json_t *cpu = given(now, "cpu"), *memory = given(now, "memory"),
		     *disk = given(now, "disk");
	double busy_ms = (double)(number_field(cpu, "busyMs") -
				  number_field(given(before, "cpu"), "busyMs"));
	double all_ms = (double)(number_field(now, "uptimeMs") - number_field(before, "uptimeMs")) *
			(double)number_field(cpu, "count");
	uint64_t now_ns = clock_wall_ns();

	return json_pack(
		"[{so sI sI sf sI sI sI sI sI}]", "timestamp", json_from_time(now_ns),
		"timestampUnix", (json_int_t)(now_ns / NS_PER_S), "cpuCount",
		number_field(cpu, "count"), "cpuUsedPct",
		all_ms > 0 && busy_ms > 0 ? MIN(100 * busy_ms / all_ms, 100) : 0, "memUsed",
		number_field(memory, "usedBytes"), "memTotal", number_field(memory, "totalBytes"),
		"memCache", number_field(memory, "cacheBytes"), "diskUsed",
		number_field(disk, "usedBytes"), "diskTotal", number_field(disk, "totalBytes"));
}

/* No history is kept, so there is one sample: of this moment. */
void e2b_measure(struct request *request)
{
	uint64_t now_s = clock_wall_ns() / NS_PER_S, start_s = 0, end_s = now_s;
	autojson json_t *sandbox = find(request);

	if (!sandbox || !query_number(request, "start", INT64_MAX, &start_s) ||
	    !query_number(request, "end", INT64_MAX, &end_s))
		return;
	if (!sandboxes_is_up(sandbox) || start_s > now_s + SAMPLE_SLACK_S ||
	    end_s + SAMPLE_SLACK_S < now_s) {
		request_answer(request, 200, json_array());
		return;
	}

	autojson json_t *before =
		ask(request, "getMetrics", "{sO}", "sandbox", given(sandbox, "id"));

	for (uint64_t due = clock_deadline(SAMPLE_MS); before && clock_ms_until(due);)
		fiber_wait(due);

	autojson json_t *after =
		before ? ask(request, "getMetrics", "{sO}", "sandbox", given(sandbox, "id")) : NULL;

	if (after)
		request_answer(request, 200, sample_of(before, after));
}
