/* The node's metrics, in Prometheus' text format. */
#include <inttypes.h>

#include "api/core/call.h"
#include "api/core/lifecycle/spares.h"
#include "api/store/node_rows.h"
#include "api/store/usage_rows.h"

/* Those that usage_rows_of_node has. */
static const struct {
	const char *name, *help;
} stored[] = {
	{ "sandboxes", "Sandboxes, by state." },
	{ "accounts", "Accounts, by state." },
	{ "snapshots", "Snapshots." },
	{ "vcpus", "vCPUs of running sandboxes." },
	{ "memory_promised_bytes", "Memory of running and paused sandboxes." },
	{ "webhook_deliveries_pending", "Events that wait to be delivered." },
};

static void put_head(struct buffer *out, const char *name, const char *type, const char *help)
{
	buffer_printf(out, "# HELP sandboxer_%s %s\n# TYPE sandboxer_%s %s\n", name, help, name,
		      type);
}

static void put_gauge(struct buffer *out, const char *name, const char *help, uint64_t value)
{
	put_head(out, name, "gauge", help);
	buffer_printf(out, "sandboxer_%s %" PRIu64 "\n", name, value);
}

static void put_stored(struct buffer *out, const char *name, const json_t *records)
{
	json_t *record;
	size_t i;

	json_array_foreach(records, i, record) {
		if (!text_equal(text_field(record, "name"), name))
			continue;
		buffer_printf(out, "sandboxer_%s", name);
		if (given(record, "state"))
			buffer_printf(out, "{state=\"%s\"}", text_field(record, "state"));
		buffer_printf(out, " %lld\n", number_field(record, "value"));
	}
}

static void put_cluster(struct buffer *out, struct core *core)
{
	autojson json_t *left =
		node_rows_count_left(core->store, core->node_id, &(struct error){ 0 });
	unsigned present = 0, lost = 0;

	for_each_member(member, &core->cluster->members) {
		present += member_is_present(member);
		lost += member->is_lost;
	}
	put_gauge(out, "cluster_nodes_present", "Nodes that report.", present);
	put_gauge(out, "cluster_nodes_lost", "Nodes that are lost.", lost);
	put_gauge(out, "draining", "1 if this node takes no sandboxes.", !!core->cluster->draining);
	put_gauge(out, "uploads_pending", "Things of this node's that the bucket lacks.",
		  number_field(left, "uploading"));
	put_gauge(out, "bucket_failing", "1 if the last upload has failed for the bucket's sake.",
		  core->cluster->cannot_upload);
}

void op_get_node_metrics(struct call *call)
{
	struct core *core = call->core;
	autobuffer struct buffer out = { 0 };
	struct error err;
	autojson json_t *records = usage_rows_of_node(core->store, &err);

	if (!records) {
		call_fail(call, &err);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(stored); i++) {
		put_head(&out, stored[i].name, "gauge", stored[i].help);
		put_stored(&out, stored[i].name, records);
	}
	put_gauge(&out, "memory_limit_bytes", "The most that can be promised.",
		  settings_memory_limit_mib(core->settings) * MIB);
	put_gauge(&out, "pool_free_bytes", "Space left for disks and saved memory.",
		  storage_free_bytes());
	put_gauge(&out, "ready_sandboxes", "Sandboxes that were started ahead.",
		  spares_count(true));
	if (core->cluster)
		put_cluster(&out, core);
	put_head(&out, "api_answers_total", "counter",
		 "Answers of the API, by the class of their status.");
	for (unsigned digit = 2; digit < ARRAY_SIZE(core->answers_by_class); digit++)
		buffer_printf(&out, "sandboxer_api_answers_total{class=\"%uxx\"} %" PRIu64 "\n",
			      digit, core->answers_by_class[digit]);
	call_write(call, "text/plain; version=0.0.4", out.data, out.len);
	call_end(call);
}
