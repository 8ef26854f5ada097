#include "vmm/describe.h"

#include "devices/virtio/balloon.h"
#include "devices/virtio/blk.h"
#include "devices/virtio/net.h"
#include "devices/virtio/rng.h"
#include "devices/virtio/vsock.h"
#include "lib/base/version.h"
#include "vmm/control/routes.h"
#include "vmm/vm/arch.h"

static json_t *describe_devices(void)
{
	const struct virtio_type *types[] = { &blk_type, &net_type, &vsock_type, &rng_type,
					      &balloon_type };
	json_t *devices = json_array();

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		json_t *bits = json_array();

		for (unsigned bit = 0; bit < 64; bit++)
			if ((VIRTIO_COMMON_FEATURES | types[i]->features) & BIT(bit))
				json_array_append_new(bits, json_integer(bit));
		json_array_append_new(devices,
				      json_pack("{ss si so}", "type", types[i]->name, "virtio_id",
						types[i]->id, "feature_bits", bits));
	}
	return devices;
}

static json_t *describe_ranges(const struct io_range *range)
{
	json_t *ranges = json_array();

	for (; range->name; range++)
		json_array_append_new(ranges, json_pack("{ss sI sI ss}", "name", range->name,
							"base", (json_int_t)range->base, "size",
							(json_int_t)range->size, "handled_by",
							range->access ? "monitor" : "kvm"));
	return ranges;
}

/* Each call maps to the conditions on its arguments, of which one must hold if there are any. */
static void describe_rule(void *calls, const struct policy_rule *rule)
{
	if (!json_object_get(calls, rule->name))
		json_object_set_new(calls, rule->name, json_array());
	if (rule->condition)
		json_array_append_new(json_object_get(calls, rule->name),
				      json_string(rule->condition));
}

json_t *describe_surface(void)
{
	json_t *threads = json_object(), *opcodes = json_array();

	for (unsigned role = 0; role < ROLE_COUNT; role++) {
		json_t *calls = json_object();

		policy_walk(role, describe_rule, calls);
		json_object_set_new(threads, role_names[role], calls);
	}
	for (size_t i = 0; i < loop_allowed_opcode_count; i++)
		json_array_append_new(opcodes, json_integer(loop_allowed_opcodes[i]));
	return json_pack("{ss ss so so so so so so}", "version", SANDBOXER_VERSION, "architecture",
			 arch_name, "devices", describe_devices(), "port_ranges",
			 describe_ranges(arch_port_ranges), "memory_ranges",
			 describe_ranges(arch_memory_ranges), "system_calls", threads,
			 "io_uring_opcodes", opcodes, "routes", routes_describe());
}
