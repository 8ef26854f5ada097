#include "api/front/e2b/routes.h"

#include "api/base/fiber.h"
#include "api/core/audit.h"
#include "api/core/callers.h"
#include "api/core/lifecycle/sandbox.h"
#include "api/front/e2b/connect.h"
#include "api/front/e2b/handlers.h"
#include "api/front/e2b/sandboxes.h"
#include "api/front/e2b/step.h"
#include "api/front/e2b/tokens.h"
#include "api/front/e2b/uploads.h"
#include "api/model/schema.h"
#include "lib/base/embed.h"
#include "lib/proto/url.h"

#define BODY_MAX (2 * MIB)
/* One account must leave room for the others' requests. */
#define OPEN_IN_ACCOUNT_MAX 2048

EMBED_FILE(inputs_text, "build/gen/e2b_inputs.json")

/* What a request proves itself with, and how it is answered. Those from PLAIN on are for a sandbox.
 */
enum service {
	API,
	VOLUME,
	UPLOAD,
	PLAIN,
	FILES,
	CONTEXTS,
	UNARY,
	STREAM,
};

static request_handler confirm, keep_retention;

static const struct route {
	enum service service;
	const char *method, *pattern;
	request_handler *handle;
	const char *schema;  /* of its body; with none, the handler reads that */
	const char *queried; /* the parameters that it takes, each between spaces */
} routes[] = {
	{ API, "POST", "/sandboxes", e2b_create, "create", "" },
	{ API, "POST", "/v2/sandboxes", e2b_create, "create", "" },
	{ API, "GET", "/v2/sandboxes", e2b_list, "nothing",
	  " metadata state order startedAfter template nextToken limit " },
	{ API, "GET", "/sandboxes/{}", e2b_describe, "nothing", "" },
	{ API, "DELETE", "/sandboxes/{}", e2b_kill, "nothing", "" },
	{ API, "POST", "/sandboxes/{}/connect", e2b_connect, "connect", "" },
	{ API, "POST", "/v2/sandboxes/{}/connect", e2b_connect, "connect", "" },
	{ API, "POST", "/sandboxes/{}/pause", e2b_pause, "pause", "" },
	{ API, "POST", "/sandboxes/{}/fork", e2b_fork, "fork", "" },
	{ API, "POST", "/sandboxes/{}/timeout", e2b_set_timeout, "timeout", "" },
	{ API, "PUT", "/sandboxes/{}/paused-retention", keep_retention, "retention", "" },
	{ API, "GET", "/sandboxes/{}/metrics", e2b_measure, "nothing", " start end " },
	{ API, "PUT", "/sandboxes/{}/network", e2b_set_network, "networkChange", "" },
	{ API, "POST", "/sandboxes/{}/snapshots", e2b_save_snapshot, "snapshot", "" },
	{ API, "GET", "/snapshots", e2b_list_snapshots, "nothing",
	  " sandboxID name nextToken limit " },

	{ API, "POST", "/templates/tags", e2b_add_tags, "addTags", "" },
	{ API, "DELETE", "/templates/tags", e2b_remove_tags, "removeTags", "" },
	{ API, "GET", "/templates/aliases/{}", e2b_find_alias, "nothing", "" },
	{ API, "GET", "/templates/{}/tags", e2b_list_tags, "nothing", "" },
	{ API, "GET", "/templates/{}/builds", e2b_list_builds, "nothing",
	  " statuses tags nextToken limit " },
	{ API, "DELETE", "/templates/{}", e2b_delete_template, "nothing", "" },
	{ API, "GET", "/v2/templates", e2b_list_templates, "nothing", " nextToken limit " },
	{ API, "GET", "/v2/templates/{}", e2b_describe_template, "nothing", "" },
	{ API, "POST", "/v3/templates", e2b_plan_build, "planBuild", "" },
	{ API, "GET", "/templates/{}/files/{}", e2b_offer_upload, "nothing", "" },
	{ UPLOAD, "PUT", "/templates/{}/files/{}", e2b_take_upload, NULL, " token " },
	{ API, "POST", "/v2/templates/{}/builds/{}", e2b_start_build, "startBuild", "" },
	{ API, "GET", "/templates/{}/builds/{}/status", e2b_follow_build, "nothing",
	  " logsOffset limit " },

	{ API, "POST", "/secrets", e2b_create_secret, "newSecret", "" },
	{ API, "GET", "/secrets", e2b_list_secrets, "nothing", " nextToken limit " },
	{ API, "GET", "/secrets/{}", e2b_describe_secret, "nothing", " includePlaceholder " },
	{ API, "POST", "/secrets/{}", e2b_update_secret, "secret", "" },
	{ API, "DELETE", "/secrets/{}", e2b_delete_secret, "nothing", "" },

	{ API, "POST", "/volumes", e2b_create_volume, "volume", "" },
	{ API, "GET", "/volumes", e2b_list_volumes, "nothing", "" },
	{ API, "GET", "/volumes/{}", e2b_describe_volume, "nothing", "" },
	{ API, "DELETE", "/volumes/{}", e2b_delete_volume, "nothing", "" },
	{ VOLUME, "GET", "/volumecontent/{}/path", e2b_volume_stat, "nothing", " path " },
	{ VOLUME, "PATCH", "/volumecontent/{}/path", e2b_volume_change, "ownership", " path " },
	{ VOLUME, "DELETE", "/volumecontent/{}/path", e2b_volume_remove, "nothing", " path " },
	{ VOLUME, "GET", "/volumecontent/{}/dir", e2b_volume_list, "nothing", " path depth " },
	{ VOLUME, "POST", "/volumecontent/{}/dir", e2b_volume_mkdir, "nothing",
	  " path uid gid mode force " },
	{ VOLUME, "GET", "/volumecontent/{}/file", e2b_volume_read, "nothing", " path " },
	{ VOLUME, "PUT", "/volumecontent/{}/file", e2b_volume_write, NULL,
	  " path uid gid mode force " },

	{ PLAIN, "GET", "/health", confirm, "nothing", "" },
	{ FILES, "GET", "/files", e2b_download, "nothing",
	  " path username signature signature_expiration " },
	{ FILES, "POST", "/files", e2b_upload, NULL,
	  " path username signature signature_expiration " },
	{ STREAM, "POST", "/process.Process/Start", e2b_start, "start", "" },
	{ STREAM, "POST", "/process.Process/Connect", e2b_attach, "process", "" },
	{ STREAM, "POST", "/process.Process/StreamInput", e2b_stream_input, NULL, "" },
	{ UNARY, "POST", "/process.Process/List", e2b_list_processes, "nothing", "" },
	{ UNARY, "POST", "/process.Process/Update", e2b_resize, "resize", "" },
	{ UNARY, "POST", "/process.Process/SendSignal", e2b_signal, "signal", "" },
	{ UNARY, "POST", "/process.Process/SendInput", e2b_send_input, "input", "" },
	{ UNARY, "POST", "/process.Process/CloseStdin", e2b_close_input, "process", "" },
	{ UNARY, "POST", "/filesystem.Filesystem/Stat", e2b_stat, "path", "" },
	{ UNARY, "POST", "/filesystem.Filesystem/MakeDir", e2b_mkdir, "path", "" },
	{ UNARY, "POST", "/filesystem.Filesystem/Move", e2b_move, "move", "" },
	{ UNARY, "POST", "/filesystem.Filesystem/ListDir", e2b_list_folder, "listFolder", "" },
	{ UNARY, "POST", "/filesystem.Filesystem/Remove", e2b_remove, "path", "" },
	{ STREAM, "POST", "/filesystem.Filesystem/WatchDir", e2b_watch, "watch", "" },
	{ UNARY, "POST", "/filesystem.Filesystem/CreateWatcher", e2b_create_watcher, "watch", "" },
	{ UNARY, "POST", "/filesystem.Filesystem/GetWatcherEvents", e2b_poll_watcher, "watcher",
	  "" },
	{ UNARY, "POST", "/filesystem.Filesystem/RemoveWatcher", e2b_remove_watcher, "watcher",
	  "" },

	{ PLAIN, "POST", "/execute", e2b_execute, "execute", " source " },
	{ CONTEXTS, "POST", "/contexts", e2b_create_context, "context", " source " },
	{ CONTEXTS, "GET", "/contexts", e2b_list_contexts, "nothing", " source " },
	{ CONTEXTS, "DELETE", "/contexts/{}", e2b_delete_context, "nothing", " source " },
	{ CONTEXTS, "POST", "/contexts/{}/restart", e2b_restart_context, "nothing", " source " },
};

static void confirm(struct request *request)
{
	if (succeeds(ask(request, "getSandbox", "{ss}", "sandbox", request->sandbox)))
		request_answer(request, 204, NULL);
}

/* Its schema lets only "no limit" through, which is how it is. */
static void keep_retention(struct request *request)
{
	if (succeeds(ask(request, "getSandbox", "{ss}", "sandbox", request->in_path[0])))
		request_answer(request, 204, NULL);
}

struct check {
	json_t *schema, *message;
	int result;
	struct error err;
};

static void check_message(void *context)
{
	struct check *check = context;

	check->result = schema_check(check->schema, check->message, &check->err);
}

bool e2b_check(struct request *request, const char *schema, json_t *message)
{
	static json_t *schemas;

	schemas = schemas ?: json_loads(inputs_text, 0, NULL);

	struct check check = { given(schemas, schema), .message = message };

	fiber_aside(check_message, &check, call_cost_of(message));
	return check.result == 0 || request_fail(request, &check.err);
}

static bool admit_key(struct request *request)
{
	const struct route *route = request->route;
	const char *shown = given_text(request->headers, "x-api-key") ?: text_after(text_field(request->headers, "authorization"), "Bearer ") ?: "";
	const char *digits = text_after(shown, E2B_KEY_PREFIX);
	autofree char *key = xasprintf("%s%s", digits ? KEY_PREFIX : "", digits ?: shown);
	struct error err;
	int found = caller_from_key(request->core, key, &request->caller, &err);

	if (!found && *key)
		audit_note_refused_key(
			request->core,
			&(struct operation){ .method = route->method, .pattern = route->pattern },
			key, request->peer);
	if (found)
		return found > 0 || request_fail(request, &err);
	return request_refuse(request, 401, "a valid key is needed; 'sbx e2b env' makes one");
}

static bool admit_to_volume(struct request *request)
{
	const char *token =
		text_after(text_field(request->headers, "authorization"), "Bearer ") ?: "";
	char volume[MACHINE_ID_SIZE];

	return (token_admit(request, "volume", token, volume) &&
		text_equal(volume, request->in_path[0])) ||
	       request_refuse(request, 404, "there is no such volume");
}

static bool admit_to_sandbox(struct request *request)
{
	const struct route *route = request->route;
	const char *token = given_text(request->headers, "x-access-token");
	char sandbox[MACHINE_ID_SIZE];

	if (!*request->sandbox)
		copy_text(request->sandbox, text_field(request->headers, "e2b-sandbox-id"));
	if (token) {
		if (token_admit(request, "sandbox", token, sandbox) &&
		    (!*request->sandbox || text_equal(sandbox, request->sandbox)))
			return memcpy(request->sandbox, sandbox, sizeof(sandbox));
	} else if (route->service == CONTEXTS
			   ? token_admit_traffic(request)
			   : route->service == FILES && given(request->query, "signature") &&
				     token_admit_signature(request, text_equal(route->method, "GET")
									    ? "read"
									    : "write")) {
		return true;
	}
	return !request->refusal.status && request_refuse(request, 502, SANDBOX_GONE);
}

static bool admit(struct request *request)
{
	switch (((const struct route *)request->route)->service) {
	case API:
		return admit_key(request);
	case VOLUME:
		return admit_to_volume(request);
	case UPLOAD:
		return uploads_admit(request);
	default:
		return admit_to_sandbox(request);
	}
}

static bool read_input(struct request *request)
{
	const struct route *route = request->route;
	size_t max = route->service == UNARY ? MESSAGE_MAX : BODY_MAX;
	const char *name;
	json_t *value;

	json_object_foreach(request->query, name, value) {
		autofree char *word = xasprintf(" %s ", name);

		if (*name && !strstr(route->queried, word))
			return request_refuse(request, 400,
					      "Sandboxer does not offer the parameter \"%.64s\" "
					      "here; leave it out",
					      name);
	}
	if (!route->schema) {
		if (request->exchange)
			exchange_allow_slow_body(request->exchange);
		return true;
	}
	if (route->service == STREAM && !(request->input = connect_receive(request)))
		return !request->refusal.status &&
		       request_refuse(request, 400, "the body has no message");
	if ((request->body_bytes > max && route->service != STREAM) ||
	    !request_await_bytes(request, max + 1) || request->body.len > max)
		return request_refuse(request, 413, "the body exceeds the limit of %zu MiB",
				      (size_t)(max / MIB));
	if (!request->input)
		request->input = request->body.len ? take_json(&request->body, request->body.len)
						   : json_object();
	if (!request->input)
		return request_refuse(request, 400, "the body must be JSON");
	return e2b_check(request, route->schema, request->input);
}

static void answer_refusal(struct request *request)
{
	enum service service = ((const struct route *)request->route)->service;
	const struct refusal *refusal = &request->refusal;
	autofree char *headers = refusal->retry_after_s
					 ? xasprintf("Retry-After: %u\r\n", refusal->retry_after_s)
					 : xstrdup("");

	/* A stream that breaks makes a client ask whether the sandbox is still there. */
	if (request_has_begun(request) && (service != STREAM || refusal->status == 502))
		request_finish(request, false);
	else if (service == STREAM)
		connect_end(request);
	else if (service == UNARY)
		connect_refuse(request);
	else
		request_answer_with(request, refusal->status, headers,
				    json_pack("{si so}", "code", refusal->status, "message",
					      json_from_text(refusal->message)));
}

static unsigned *open_count_of(int64_t account)
{
	static unsigned *counts;
	static size_t size;

	for (; size <= (size_t)account; size++) {
		counts = xrealloc(counts, (size + 1) * sizeof(*counts));
		counts[size] = 0;
	}
	return &counts[account];
}

static void handle(struct request *request)
{
	const struct route *route = request->route;
	bool is_for_sandbox = route->service >= PLAIN;

	if (++*open_count_of(request->caller.account.serial) > OPEN_IN_ACCOUNT_MAX) {
		request_refuse(request, 429, "this account has %d requests open; end some",
			       OPEN_IN_ACCOUNT_MAX);
	} else if (read_input(request) && (!is_for_sandbox || sandboxes_reach(request))) {
		route->handle(request);
		if (is_for_sandbox && request->exchange && request->refusal.status &&
		    !sandbox_runs(request->core, request->sandbox))
			request_refuse(request, 502, SANDBOX_GONE);
	}
	--*open_count_of(request->caller.account.serial);
}

static void serve(struct request *request)
{
	struct error err;

	if (core_require_contact(request->core, &err) < 0)
		request_fail(request, &err);
	if (!request->refusal.status && admit(request))
		handle(request);
	if (request->exchange && !request->refusal.status)
		request_refuse(request, 500, "the request has come to no end");
	if (request->exchange)
		answer_refusal(request);
}

static void refuse_route(struct request *request)
{
	request_answer(request, 501,
		       json_pack("{si so}", "code", 501, "message",
				 json_sprintf("Sandboxer does not offer %s", request->in_path[0])));
}

static const struct route *find_route(const struct http_parser *head,
				      char in_path[][HTTP_PARAM_SIZE])
{
	for (const struct route *route = routes; route < routes + ARRAY_SIZE(routes); route++)
		if (text_equal(route->method, http_method(head)) &&
		    http_match(route->pattern, buffer_text(&head->target), in_path))
			return route;
	return NULL;
}

/* Watchers are in the memory of their sandbox's node, and builds in that of one node for all. */
bool e2b_hand_over(const struct handing *handing, struct exchange *exchange, const char *sandbox)
{
	char in_path[HTTP_PARAMS_MAX][HTTP_PARAM_SIZE];
	const struct route *route = find_route(&exchange->request, in_path);

	if (route && strstr(route->pattern, "Watcher"))
		return hand_over_for_sandbox(handing, exchange, text_or_null(sandbox) ?: http_header(&exchange->request, "E2b-Sandbox-Id") ?: "", false);
	return route && strstr(route->pattern, "/templates") &&
	       hand_over_by_text(handing, exchange, "templates");
}

bool e2b_serve(struct core *core, struct exchange *exchange, const char *sandbox)
{
	const struct http_parser *head = &exchange->request;
	char in_path[HTTP_PARAMS_MAX][HTTP_PARAM_SIZE] = { 0 };
	const struct route *route = find_route(head, in_path);
	const char *target = buffer_text(&head->target);

	if (!route && !http_header(head, "X-API-Key") && !http_header(head, "X-Access-Token"))
		return false;

	struct request *request = request_start(core, exchange, route ? serve : refuse_route);

	if (!request)
		return true;
	request->route = route;
	copy_text(request->sandbox, sandbox);
	if (!route)
		snprintf(in_path[0], sizeof(in_path[0]), "%s %.*s", http_method(head),
			 (int)MIN(strcspn(target, "?"), 200), target);
	for (size_t i = 0; i < ARRAY_SIZE(request->in_path); i++) {
		autobuffer struct buffer bytes = { 0 }, text = { 0 };

		url_unescape(&bytes, in_path[i], strlen(in_path[i]), false);
		text_append_utf8(&text, buffer_text(&bytes), bytes.len);
		request->in_path[i] = xstrdup(buffer_text(&text));
		if (strlen(request->in_path[i]) != text.len)
			request_refuse(request, 400, "the path must hold no NUL");
	}
	return true;
}
