/* What a guest says of its own use of resources. It is for people to read, never to bill by. */
#include "api/core/guest/agent_items.h"

#define PROCESSES_MAX 4096
#define PROCESS_NAME_MAX 255

static json_t *metrics_to_json(struct agent_items *list, const struct wire_frame *item)
{
	static const struct {
		const char *group, *name;
		enum wire_tag tag;
	} numbers[] = {
		{ "cpu", "count", WIRE_TAG_CPUS },
		{ "cpu", "busyMs", WIRE_TAG_CPU_MS },
		{ "memory", "totalBytes", WIRE_TAG_MEMORY_TOTAL_BYTES },
		{ "memory", "usedBytes", WIRE_TAG_MEMORY_BYTES },
		{ "memory", "cacheBytes", WIRE_TAG_CACHE_BYTES },
		{ "disk", "totalBytes", WIRE_TAG_DISK_TOTAL_BYTES },
		{ "disk", "usedBytes", WIRE_TAG_DISK_BYTES },
		{ "disk", "readBytes", WIRE_TAG_READ_BYTES },
		{ "disk", "writtenBytes", WIRE_TAG_WRITTEN_BYTES },
		{ "network", "receivedBytes", WIRE_TAG_RECEIVED_BYTES },
		{ "network", "sentBytes", WIRE_TAG_SENT_BYTES },
	};
	json_t *metrics =
		json_pack("{sI s{} s{} s{} s{}}", "uptimeMs", item_number(item, WIRE_TAG_UPTIME_MS),
			  "cpu", "memory", "disk", "network");

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		json_object_set_new(json_object_get(metrics, numbers[i].group), numbers[i].name,
				    json_integer(item_number(item, numbers[i].tag)));
	return metrics;
}

static const char *state_name(uint64_t letter)
{
	switch (letter) {
	case 'R':
		return "running";
	case 'D':
		return "blocked";
	case 'T':
	case 't':
		return "stopped";
	case 'Z':
	case 'X':
		return "zombie";
	default:
		return "sleeping";
	}
}

static json_t *short_text(const struct wire_frame *item, enum wire_tag tag)
{
	struct wire_field field = wire_get(item, tag);

	if (!field.data)
		return json_null();
	return json_from_bytes(field.data, strnlen(field.data, MIN(field.len, PROCESS_NAME_MAX)));
}

static json_t *process_to_json(struct agent_items *list, const struct wire_frame *item)
{
	autojson json_t *argv = item_arguments(item);

	if (!argv || !wire_get(item, WIRE_TAG_NAME).data)
		return NULL;
	return json_pack("{sI sI so sO ss sI so sI sI sI}", "pid", item_number(item, WIRE_TAG_PID),
			 "parentPid", item_number(item, WIRE_TAG_PARENT_PID), "name",
			 short_text(item, WIRE_TAG_NAME), "argv", argv, "state",
			 state_name(item_number(item, WIRE_TAG_STATE)), "uid",
			 item_number(item, WIRE_TAG_UID), "user", short_text(item, WIRE_TAG_USER),
			 "threads", item_number(item, WIRE_TAG_THREADS), "cpuMs",
			 item_number(item, WIRE_TAG_CPU_MS), "memoryBytes",
			 item_number(item, WIRE_TAG_MEMORY_BYTES));
}

static json_t *processes_to_answer(struct agent_items *list, bool has_more)
{
	return json_pack("{sO sb}", "processes", list->items, "truncated", has_more);
}

static void ask(struct call *call, struct agent_items *list)
{
	wire_end(&list->request.frames, 0);
	agent_request_start(&list->request, call);
}

void op_get_metrics(struct call *call)
{
	static const struct agent_items_ops ops = { .to_json = metrics_to_json };

	ask(call, agent_items_new(&ops, WIRE_METRICS, 1));
}

void op_list_processes(struct call *call)
{
	static const struct agent_items_ops ops = { process_to_json, processes_to_answer };

	ask(call, agent_items_new(&ops, WIRE_LIST_PROCESSES, PROCESSES_MAX));
}
