#include "api/core/sandboxes/new_row.h"

#include <inttypes.h>
#include <sched.h>

#include "api/core/find.h"
#include "api/core/lifecycle/egress.h"
#include "api/core/sandboxes/environment_choice.h"
#include "api/core/sandboxes/volume_choice.h"
#include "api/node/node.h"
#include "api/store/image_rows.h"
#include "api/store/snapshot_rows.h"

#define DISK_MIB_DEFAULT 4096
#define DISK_MIB_SPARE 2048
#define DISK_MIB_MAX (2 * 1024 * 1024)

int image_find(struct core *core, int64_t account, const char *name, struct image_row *row,
	       struct error *err)
{
	if (!text_equal(name, BASE_IMAGE))
		return image_rows_find(core->store, account, name, row, err);
	*row = (struct image_row){ BASE_IMAGE, account, BASE_IMAGE,
				   .details = json_pack(
					   "{ss sI}", "kind", "builtin", "diskBytes",
					   (json_int_t)core->host->kit.base_image_bytes) };
	return 1;
}

int policy_check_against_node(struct call *call, const json_t *input,
			      const struct sandbox_spec *spec, struct error *err)
{
	struct core *core = call->core;

	if (!given(input, "allow"))
		return 0;

	autojson json_t *services = egress_services_of_account(core, call->caller.account.serial);
	struct policy_bounds bounds = { node_closed_ranges(core->node),
					node_facts(core->node)->ipv6.family, services };

	return policy_require_effect(&spec->network, &bounds, err);
}

static int check_pinned_cpus(const struct caller *caller, const json_t *cpus, struct error *err)
{
	cpu_set_t allowed = { 0 };

	if (!json_array_size(cpus))
		return 0;
	if (!caller->account.is_operator)
		return fault_in(err, "pinCpus", "is only for an operator's account");
	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (size_t i = 0; i < json_array_size(cpus); i++) {
		json_int_t cpu = json_integer_value(json_array_get(cpus, i));

		if (!CPU_ISSET(cpu, &allowed))
			return fault_in(err, "pinCpus",
					"has CPU %lld, which this host does not offer", cpu);
	}
	return 0;
}

static int check_switches(const json_t *options, const struct sandbox_spec *spec, struct error *err)
{
	if (spec->snapshots_off && number_field(options, "autoSnapshotMs"))
		return fault_in(err, "autoSnapshotMs", "cannot be had with snapshots off");
	if (spec->monitoring_off && flag_or(options, "trace", false))
		return fault_in(err, "trace", "cannot be had with monitoring off");
	return 0;
}

/* An original's own variables are judged before the request's are added to them. */
static bool read_options(struct call *call, const json_t *options, enum origin origin,
			 struct sandbox_row *row)
{
	const struct caller *caller = &call->caller;
	struct sandbox_spec *spec = &row->spec;
	struct error err;

	if (!environment_choice_apply(call, options, origin, spec))
		return false;
	row->account = caller->account.serial;
	copy_text(row->name, text_field(options, "name"));
	spec->snapshots_off |= caller->account.snapshots_off;
	spec->monitoring_off |= caller->account.monitoring_off;
	if (spec_read(options, spec, origin != FROM_IMAGE, &err) < 0 ||
	    policy_check_against_node(call, options, spec, &err) < 0 ||
	    check_switches(options, spec, &err) < 0 ||
	    check_pinned_cpus(caller, spec->pinned_cpus, &err) < 0)
		return call_fail(call, &err);
	if (json_array_size(given(options, "volumes")) && !volume_choice_resolve(call, spec))
		return false;
	if (number_field(options, "idleMs") && caller->account.zero_retention)
		return call_refuse_field(
			call, "idleMs",
			"cannot be had with zero data retention, where a stop deletes a sandbox");
	/* A copy belongs to whoever asks for it, and not to the maker of its original. */
	copy_text(spec->mark, caller->key.mark);
	copy_text(spec->tool_key, caller->is_tool ? caller->key.id : "");
	if (caller->is_tool && !spec->ttl_ms)
		spec->ttl_ms = TOOL_TTL_MS_DEFAULT;
	return true;
}

bool new_row_read_copy(struct call *call, const json_t *options,
		       const struct sandbox_spec *original, struct sandbox_row *row)
{
	row->spec = spec_copy(original);
	if (given(options, "replacesLabels")) {
		json_decref(row->spec.labels);
		row->spec.labels = json_object();
	}
	return read_options(call, options, FROM_ORIGINAL, row);
}

static bool use_image(struct call *call, const struct image_row *image, struct sandbox_spec *spec)
{
	uint64_t image_mib = image_row_disk_mib(image);

	memcpy(spec->image_id, image->id, sizeof(spec->image_id));
	json_decref(spec->image_config);
	spec->image_config = image_settings(image->details);
	/* A template's server would be outside the namespace of an init that starts later. */
	spec->cold |= spec->init && spec_has_server(spec);

	autojson json_t *main_command = spec_main_command(spec);

	if (spec->runs_main && !json_array_size(main_command))
		return call_refuse_field(call, "main",
					 "needs an image with an entrypoint or a command");
	if (!spec->disk_mib)
		spec->disk_mib =
			MIN(MAX(DISK_MIB_DEFAULT, ALIGN_UP(image_mib + DISK_MIB_SPARE, 1024)),
			    DISK_MIB_MAX);
	return spec->disk_mib >= image_mib ||
	       call_refuse_field(call, "diskMib", "must be at least the %" PRIu64 " of the image",
				 image_mib);
}

static bool from_image(struct call *call, const json_t *options, struct sandbox_row *row)
{
	autoimage struct image_row image = { 0 };
	struct sandbox_spec *spec = &row->spec;
	struct error err;

	spec_init(spec);
	if (!read_options(call, options, FROM_IMAGE, row))
		return false;
	if (*spec->kernel && !kernel_exists(spec->kernel))
		return call_refuse_field(call, "kernel",
					 "names none that is here; import it first");
	if (spec->memory_mib > host_memory_mib())
		return call_refuse_field(call, "memoryMib",
					 "exceeds the %" PRIu64 " that the host has",
					 host_memory_mib());
	int found = image_find(call->core, row->account, spec->image, &image, &err);

	if (!found)
		return call_refuse_field(call, "image",
					 "names none that is here; pull or import it first");
	return found < 0 ? call_fail(call, &err) : use_image(call, &image, spec);
}

bool new_row_read(struct call *call, const json_t *options, struct sandbox_row *row)
{
	autosnapshot struct snapshot_row snapshot = { 0 };
	const char *from = given_text(options, "from");
	uint8_t hash[SECRET_HASH_SIZE];
	struct error err;

	if (!from)
		return from_image(call, options, row);
	if (text_after(from, SHARE_PREFIX) &&
	    strlen(from) > strlen(SHARE_PREFIX) + MACHINE_ID_DIGITS) {
		secret_hash(from, hash);
		return call_found(call, share_rows_by_code(call->core->store, hash, row, &err),
				  "snapshot", "with that share code", &err) &&
		       read_options(call, options, FROM_SHARE, row);
	}
	if (!find_snapshot(call, from, &snapshot))
		return false;
	memcpy(row->snapshot_id, snapshot.id, MACHINE_ID_SIZE);
	return new_row_read_copy(call, options, &snapshot.spec, row);
}
