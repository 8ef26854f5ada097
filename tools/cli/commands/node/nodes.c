/* sbx node */
#include <limits.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/show.h"
#include "tools/cli/commands/verbs.h"
#include "tools/cli/io/table.h"

#define POLL_US 500000
#define OUTAGE_POLLS_MAX 120

static int list(const struct client *client, struct args *args, char **operands, struct error *err)
{
	static const struct column columns[] = {
		{ "NAME", "name" },
		{ "STATE", "state" },
		{ "SANDBOXES", "sandboxes" },
		{ "MEMORY", "memory" },
		{ "UPLOADING", "uploading" },
		{ "ADDRESS", "address" },
		{ "VERSION", "version" },
		{ "ID", "id" },
		{ 0 },
	};
	autojson json_t *answer = client_ask(client, "GET", "/v1/nodes", NULL, err);
	json_t *nodes = json_object_get(answer, "nodes"), *node;
	char used[SIZE_TEXT_SIZE], limit[SIZE_TEXT_SIZE];
	size_t i;

	if (args->json || !nodes)
		return show_json(args, json_incref(nodes));
	if (!json_array_size(nodes))
		log_line("this machine is in no cluster; 'sbx up --database URL --bucket URL' "
			 "joins one");
	json_array_foreach(nodes, i, node)
		json_object_set_new(
			node, "memory",
			json_sprintf(
				"%s of %s",
				table_size(used, number_field(node, "memoryUsedMib") * MIB),
				table_size(limit, number_field(node, "memoryLimitMib") * MIB)));
	return show_table(args, json_incref(nodes), columns);
}

/* A node that is silent may only be busy. If not, it is soon lost. */
static bool may_be(const json_t *node, const char *state)
{
	return text_equal(text_field(node, "state"), state) ||
	       text_equal(text_field(node, "state"), "silent");
}

/* A drain outlasts a short outage of the database, and so does the wait for it. */
static json_t *poll_nodes(const struct client *client, struct error *err)
{
	for (unsigned polls = 1;; polls++) {
		struct call call = { "GET", .path = "/v1/nodes" };

		usleep(POLL_US);
		if (client_call(client, &call, err) == 0)
			return call.answer ?: json_null();
		json_decref(call.answer);
		if (call.status != 503 || polls == OUTAGE_POLLS_MAX)
			return NULL;
	}
}

/* By its id, since "self" may be another one behind a load balancer. */
static json_t *look_again(const struct client *client, const char *id, struct error *err)
{
	autojson json_t *answer = poll_nodes(client, err);
	json_t *node, *found = NULL;
	bool has_successor = false;
	size_t i;

	json_array_foreach(json_object_get(answer, "nodes"), i, node) {
		found = text_equal(text_field(node, "id"), id) ? node : found;
		has_successor |= may_be(node, "ready");
	}
	if (found && (has_successor || !number_field(found, "sandboxes")))
		return json_incref(found);
	if (answer)
		error_set(err, 0,
			  "no node is ready to take its sandboxes; they move when one is, unless "
			  "you run 'sbx node undrain'");
	return NULL;
}

/* Takes node over. */
static json_t *await_drained(const struct client *client, json_t *node, struct error *err)
{
	for (json_int_t sandboxes = -1, uploading = -1; may_be(node, "draining");) {
		autojson json_t *before = node;

		if (sandboxes != number_field(node, "sandboxes") ||
		    uploading != number_field(node, "uploading"))
			log_line("sandboxes left: %lld; uploads left: %lld",
				 number_field(node, "sandboxes"), number_field(node, "uploading"));
		sandboxes = number_field(node, "sandboxes");
		uploading = number_field(node, "uploading");
		node = look_again(client, text_field(before, "id"), err);
	}
	if (node && !text_equal(text_field(node, "state"), "drained")) {
		error_set(err, 0, "the node is %s, and so has not been drained; see 'sbx node ls'",
			  text_field(node, "state"));
		json_decrefp(&node);
	}
	return node;
}

static int drain(const struct client *client, struct args *args, char **operands, struct error *err)
{
	autojson json_t *body =
		json_pack("{sb}", "untilRestart", !!json_object_get(args->named, "until-restart"));
	json_t *node = client_ask_about(client, "POST", "nodes", operands[0], "/drain", body, err);

	return show_field(
		args,
		json_object_get(args->named, "no-wait") ? node : await_drained(client, node, err),
		NULL);
}

static int undrain(const struct client *client, struct args *args, char **operands,
		   struct error *err)
{
	return show_field(
		args, client_ask_about(client, "DELETE", "nodes", operands[0], "/drain", NULL, err),
		NULL);
}

static int remove_node(const struct client *client, struct args *args, char **operands,
		       struct error *err)
{
	if (confirm(args,
		    "Its sandboxes go back to their last upload, and those with none are lost. "
		    "The machine must be off.",
		    operands[0], err) < 0)
		return -1;
	return client_delete_each(client, "nodes", operands);
}

int command_node(struct args *args, struct error *err)
{
	static const struct verb verbs[] = {
		{ "ls", "", 0, 0, list },
		{ "drain", "NAME", 1, 1, drain },
		{ "undrain", "NAME", 1, 1, undrain },
		{ "rm", "NAME", 1, 1, remove_node },
		{ 0 },
	};

	return verbs_run("node", verbs, args, err);
}
