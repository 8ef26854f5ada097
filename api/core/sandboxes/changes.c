/* A sandbox that exists: describing it, changing its state, and deleting it. */
#include "api/core/audit.h"
#include "api/core/find.h"
#include "api/core/lifecycle/sandbox.h"
#include "api/core/listing.h"
#include "api/core/sandboxes/description.h"
#include "api/core/sandboxes/new_row.h"
#include "api/core/unlisted.h"
#include "api/node/node.h"
#include "api/store/sandbox_rows.h"

#define LIFETIME_NS_MAX (NS_PER_S * 3650 * 24 * 3600)
#define LOG_PAGE_MAX (256 * KIB)

static void add_label(json_t *pairs, const char *label)
{
	const char *sign = strchr(label, '=');

	json_array_append_new(pairs, json_pack("[s% o]", label, strcspn(label, "="),
					       json_from_text(sign ? sign + 1 : NULL)));
}

void op_list_sandboxes(struct call *call)
{
	struct page page = page_of(call, sandbox_to_listed_text);
	autojson json_t *pairs = json_array();
	struct error err;

	if (given_text(call->input, "label"))
		add_label(pairs, given_text(call->input, "label"));
	for_each_text(label, given(call->input, "label"))
		add_label(pairs, label);
	autofree char *labels = json_dumps(pairs, JSON_COMPACT);

	page_give_texts(call, "sandboxes", &page,
			sandbox_rows_list(call->core->store, call->caller.account.serial, labels,
					  caller_reach(&call->caller), &page, &err),
			&err);
}

void op_get_sandbox(struct call *call)
{
	autorow struct sandbox_row row = { 0 };

	if (find_sandbox(call, &row))
		call_give(call, sandbox_to_json(call->core, &row));
}

void op_delete_sandbox(struct call *call)
{
	autorow struct sandbox_row row = { 0 };
	struct error err;

	if (find_sandbox(call, &row))
		call_give_outcome(call, sandbox_delete(call->core, &row, &err), &err);
}

static void answer_sandbox(struct call *call)
{
	struct error err;

	call_give_or_fail(call, sandbox_describe(call->core, call->subject, &err), &err);
}

static void give_order(struct call *call, const struct sandbox_row *row, struct order order)
{
	order.is_from_inside = *call->caller.inside;
	sandbox_order(call->core, row, &order, call_await(call, row->id, answer_sandbox));
}

static void change_state(struct call *call, struct order order)
{
	autorow struct sandbox_row row = { 0 };

	if (find_lasting_sandbox(call, &row))
		give_order(call, &row, order);
}

void op_pause_sandbox(struct call *call)
{
	change_state(call, (struct order){ .kind = ORDER_PAUSE });
}

void op_resume_sandbox(struct call *call)
{
	change_state(call, (struct order){ .kind = ORDER_RESUME });
}

void op_stop_sandbox(struct call *call)
{
	change_state(call, (struct order){ ORDER_STOP, .drops_memory = !flag_or(
							       call->input, "keepMemory", true) });
}

/* The fields are read here only to refuse bad ones. They apply to what the orders before leave. */
void op_set_sandbox_network(struct call *call)
{
	autorow struct sandbox_row row = { 0 };
	struct error err;

	if (!find_sandbox(call, &row))
		return;
	if (row.spec.lacks_network_device)
		call_refuse_field(call, "network",
				  "cannot be changed: this sandbox has no network device");
	else if (spec_read_network(call->input, &row.spec, &err) < 0 ||
		 policy_check_against_node(call, call->input, &row.spec, &err) < 0)
		call_fail(call, &err);
	else
		give_order(call, &row, (struct order){ ORDER_SET_NETWORK, .network = call->input });
}

void op_roll_back_sandbox(struct call *call)
{
	const char *name = text_field(call->input, "snapshot");
	autorow struct sandbox_row row = { 0 };
	autosnapshot struct snapshot_row snapshot = { 0 };
	struct order order = { .kind = ORDER_ROLL_BACK };

	if (!find_lasting_sandbox(call, &row) || !find_snapshot(call, name, &snapshot))
		return;
	memcpy(order.snapshot_id, snapshot.id, MACHINE_ID_SIZE);
	if (text_equal(snapshot.sandbox_id, row.id))
		give_order(call, &row, order);
	else
		call_refuse(
			call, FAULT_CONFLICT,
			"snapshot %s is of another sandbox; create a new one with it as \"from\"",
			name);
}

void op_extend_sandbox(struct call *call)
{
	uint64_t by_ns = number_field(call->input, "byMs") * NS_PER_MS, now = clock_wall_ns();
	autorow struct sandbox_row row = { 0 };
	struct error err;

	if (!find_sandbox(call, &row))
		return;
	if (sandbox_set_expiry(call->core, &row,
			       MIN(MAX(row.expires_ns, now) + by_ns, now + LIFETIME_NS_MAX),
			       &err) < 0)
		call_fail(call, &err);
	else
		call_give(call, sandbox_to_json(call->core, &row));
}

void op_set_lifetime(struct call *call)
{
	uint64_t left_ns = MIN(number_field(call->input, "leftMs") * NS_PER_MS, LIFETIME_NS_MAX);
	autorow struct sandbox_row row = { 0 };
	struct error err;

	if (find_lasting_sandbox(call, &row))
		call_give_outcome(
			call,
			sandbox_set_expiry(
				call->core, &row,
				given(call->input, "leftMs") ? clock_wall_ns() + left_ns : 0, &err),
			&err);
}

void op_permit(struct call *call)
{
	autorow struct sandbox_row row = { 0 };

	if (given(call->input, "name"))
		audit_set_subject(call, "", text_field(call->input, "name"));
	if (!given(call->input, "sandbox") || find_sandbox(call, &row))
		call_give(call, NULL);
}

static bool asks_for_trace(const struct call *call)
{
	return text_equal(text_field(call->input, "log"), "trace");
}

/* The monitor writes these files, so they are passed on as bytes, a bounded piece at a time. */
static int read_log(struct call *call, struct error *err)
{
	json_int_t offset = number_field(call->input, "offset");
	autobuffer struct buffer bytes = { 0 };

	machine_read_log(call->subject, asks_for_trace(call), offset, LOG_PAGE_MAX, &bytes);
	call->result =
		json_pack("{so sI sb}", "data", json_base64(bytes.data, bytes.len), "nextOffset",
			  offset + (json_int_t)bytes.len, "more", bytes.len == LOG_PAGE_MAX);
	return 0;
}

void op_get_log(struct call *call)
{
	autorow struct sandbox_row row = { 0 };

	if (!find_sandbox(call, &row))
		return;
	copy_text(call->subject, row.id);
	if (asks_for_trace(call) && !row.spec.trace)
		call_refuse(call, FAULT_CONFLICT,
			    "it has no trace; create a sandbox with \"trace\"");
	else
		call_start_job(call, read_log, NULL);
}
