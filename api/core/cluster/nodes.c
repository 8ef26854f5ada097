/* What an operator can ask about a cluster's nodes. */
#include "api/core/audit.h"
#include "api/core/cluster/catching_up.h"
#include "api/core/cluster/membership.h"
#include "api/core/find.h"
#include "api/store/node_rows.h"

static const char *state_of(const struct member *member, const json_t *left)
{
	if (!member_is_present(member))
		return member->is_lost ? "lost" : "silent";
	if (!member->draining)
		return "ready";
	return number_field(left, "guests") || number_field(left, "uploading") ? "draining"
									       : "drained";
}

static json_t *node_to_json(struct core *core, const struct member *member, struct error *err)
{
	autojson json_t *left = node_rows_count_left(core->store, member->id, err);

	if (!left)
		return NULL;
	return json_pack("{ss so ss ss ss sb sO sO sI sI so}", "id", member->id, "name",
			 json_from_text(member->name), "address", member->address, "version",
			 member->version, "state", state_of(member, left), "self",
			 text_equal(member->id, core->node_id), "sandboxes", given(left, "guests"),
			 "uploading", given(left, "uploading"), "memoryUsedMib",
			 (json_int_t)member->memory_used_mib, "memoryLimitMib",
			 (json_int_t)member->memory_limit_mib, "seenAt",
			 json_from_time(member->seen_ns));
}

void op_list_nodes(struct call *call)
{
	struct core *core = call->core;
	autojson json_t *all = json_array();
	struct error err;

	if (core->cluster && membership_refresh(core, &err) < 0) {
		call_fail(call, &err);
		return;
	}
	for (size_t i = 0; core->cluster && i < core->cluster->members.count; i++) {
		if (json_array_append_new(
			    all, node_to_json(core, &core->cluster->members.all[i], &err)) < 0) {
			call_fail(call, &err);
			return;
		}
	}
	call_give(call, json_pack("{sO}", "nodes", all));
}

/* It answers if it gives false. */
static bool find_node(struct call *call, struct member *found)
{
	const char *name = text_field(call->input, "node");
	struct core *core = call->core;
	struct error err;
	int count = 0;

	if (!core->cluster)
		return call_refuse(call, FAULT_CONFLICT,
				   "this machine is in no cluster; 'sbx up --database URL --bucket "
				   "URL' joins one");
	if (membership_refresh(core, &err) < 0)
		return call_fail(call, &err);
	for_each_member(each, &core->cluster->members) {
		if (text_equal(each->id, text_equal(name, "self") ? core->node_id : name) ||
		    text_equal(each->name, name)) {
			*found = *each;
			count++;
		}
	}
	if (count > 1)
		return call_refuse(call, FAULT_CONFLICT,
				   "%d nodes have the name %s; give the id of one", count, name);
	if (count)
		audit_set_subject(call, found->id, found->name);
	return call_found(call, count, "node", name, &err);
}

void op_get_node(struct call *call)
{
	struct member member;
	struct error err;

	if (find_node(call, &member))
		call_give_or_fail(call, node_to_json(call->core, &member, &err), &err);
}

static void set_draining(struct call *call, enum draining draining)
{
	struct member member;
	struct error err;

	if (!find_node(call, &member))
		return;
	/* A restart must not undo what an operator has asked for before. */
	member.draining = draining ? MAX(member.draining, draining) : DRAINING_NO;
	if (node_rows_set_draining(call->core->store, member.id, member.draining, &err) < 0) {
		call_fail(call, &err);
		return;
	}
	membership_refresh(call->core, &err);
	call_give_or_fail(call, node_to_json(call->core, &member, &err), &err);
}

void op_drain_node(struct call *call)
{
	set_draining(call, flag_or(call->input, "untilRestart", false) ? DRAINING_UNTIL_RESTART
								       : DRAINING_YES);
}

void op_undrain_node(struct call *call)
{
	set_draining(call, DRAINING_NO);
}

void op_remove_node(struct call *call)
{
	struct member member;
	struct error err;

	if (!find_node(call, &member))
		return;

	int is_removed = node_rows_remove(call->core->store, member.id, &err);

	if (!is_removed) {
		call_refuse(call, FAULT_CONFLICT,
			    "the node %s is not lost; drain it, stop its daemon, and ask again 20 "
			    "s later",
			    member.name);
		return;
	}
	call_give_outcome(call, is_removed, &err);
	membership_refresh(call->core, &err);
	catching_up_with_news(call->core);
}
