#include <time.h>

#include "api/front/mcp/tools.h"

#define LISTED_MAX 200

static const char *const sandbox_fields[] = { "id",	 "name",      "state", "image",
					      "network", "expiresAt", NULL };
static const char *const snapshot_fields[] = {
	"id", "name", "image", "sandboxId", "createdAt", NULL
};

static json_t *present_sandbox(const json_t *sandbox)
{
	return sandbox ? result_of(json_pick(sandbox, sandbox_fields)) : NULL;
}

static json_t *present_sandboxes(const json_t *page)
{
	if (!page)
		return NULL;
	return result_of(json_pack("{so sO*}", "sandboxes",
				   pick_from_each(given(page, "sandboxes"), sandbox_fields),
				   "nextCursor", json_object_get(page, "nextCursor")));
}

json_t *tool_create_sandbox(struct tool_use *use, json_t *arguments)
{
	json_object_set_new(arguments, "labels", json_pack("{ss}", "made-by", "mcp"));
	return present_sandbox(use_ask(use, "createSandbox", json_incref(arguments)));
}

json_t *tool_list_sandboxes(struct tool_use *use, json_t *arguments)
{
	return present_sandboxes(use_ask(use, "listSandboxes", json_incref(arguments)));
}

json_t *tool_fork_sandbox(struct tool_use *use, json_t *arguments)
{
	return present_sandboxes(use_ask(use, "forkSandbox", json_incref(arguments)));
}

json_t *tool_list_images_and_snapshots(struct tool_use *use, json_t *arguments)
{
	autojson json_t *images =
		json_incref(use_ask(use, "listImages", json_pack("{si}", "limit", LISTED_MAX)));
	json_t *snapshots =
		images ? use_ask(use, "listSnapshots", json_pack("{si}", "limit", LISTED_MAX))
		       : NULL;

	if (!snapshots)
		return NULL;

	json_t *names = json_pack("[s]", BASE_IMAGE), *image;
	size_t i;

	json_array_foreach(given(images, "images"), i, image)
		json_array_append(names, given(image, "name"));
	return result_of(json_pack("{so so sb}", "images", names, "snapshots",
				   pick_from_each(given(snapshots, "snapshots"), snapshot_fields),
				   "truncated",
				   given(images, "nextCursor") || given(snapshots, "nextCursor")));
}

/* How much its lifetime lacks. One that has no end lacks nothing. */
static json_int_t missing_ms(const json_t *sandbox, json_int_t wanted_ms)
{
	struct tm end = { 0 };

	if (!strptime(text_field(sandbox, "expiresAt"), "%Y-%m-%dT%H:%M:%S", &end))
		return 0;
	return wanted_ms - 1000 * MAX(timegm(&end) - (time_t)(clock_wall_ns() / NS_PER_S), 0);
}

/* The time counts from now, so that asking again and again never gives more than one ttlMs. */
json_t *tool_resume_sandbox(struct tool_use *use, json_t *arguments)
{
	json_t *sandbox = use_ask(use, "getSandbox", json_pick(arguments, NAMES("sandbox")));

	if (sandbox && !text_equal(text_field(sandbox, "state"), "running"))
		sandbox = use_ask(use, "resumeSandbox", json_pick(arguments, NAMES("sandbox")));

	json_int_t by_ms = missing_ms(sandbox, number_or(arguments, "ttlMs", TOOL_TTL_MS_DEFAULT));

	if (by_ms > 0)
		sandbox = use_ask(
			use, "extendSandbox",
			json_pack("{sO sI}", "sandbox", given(sandbox, "id"), "byMs", by_ms));
	return present_sandbox(sandbox);
}

json_t *tool_save_snapshot(struct tool_use *use, json_t *arguments)
{
	json_t *snapshot = use_ask(use, "saveSnapshot", json_incref(arguments));

	return snapshot ? result_of(json_pick(snapshot, snapshot_fields)) : NULL;
}

json_t *tool_host_port(struct tool_use *use, json_t *arguments)
{
	return result_of(json_incref(use_ask(use, "hostPort", json_incref(arguments))));
}

json_t *tool_delete_sandbox(struct tool_use *use, json_t *arguments)
{
	return use_ask(use, "deleteSandbox", json_incref(arguments))
		       ? result_of(json_pack("{sb}", "done", true))
		       : NULL;
}
