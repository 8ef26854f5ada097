#include "api/sandbox/spec.h"

#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "api/auth/caller.h"
#include "api/store/seal.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define MEMORY_MIB_MIN 128
#define ENV_BYTES_MAX (256 * KIB)
/* Linux's limit on one argument or variable, with its NUL. */
#define ENV_ENTRY_MAX (128 * KIB)
#define LABEL_NAME_MAX 128
#define LABEL_VALUE_MAX 1024
#define RATE_MAX (1024 * GIB)
#define BANDWIDTH_MBIT_MAX 1000000
#define AUTO_SNAPSHOT_MS_MIN 1000
#define AUTO_SNAPSHOTS_MAX 100

#define copy_text(array, text) snprintf(array, sizeof(array), "%s", text)

bool is_plain_name(const char *name)
{
	return text_is_name(name, 63, "-_.") && isalnum((unsigned char)*name) &&
	       !is_machine_id(name);
}

uint64_t host_memory_mib(void)
{
	return (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize() / MIB;
}

void spec_init(struct sandbox_spec *spec)
{
	*spec = (struct sandbox_spec){ BASE_IMAGE,
				       BASE_IMAGE,
				       json_object(),
				       .cpus = 1,
				       .memory_mib = 512,
				       .env = json_object(),
				       .labels = json_object(),
				       .network = { NET_INTERNET, json_array() },
				       .bandwidth_mbit = BANDWIDTH_MBIT_DEFAULT,
				       .auto_snapshots_kept = 3 };
}

struct sandbox_spec spec_copy(const struct sandbox_spec *spec)
{
	json_incref(spec->image_config);
	json_incref(spec->env);
	json_incref(spec->environment.grant);
	json_incref(spec->labels);
	json_incref(spec->network.allow);
	return *spec;
}

void spec_free(struct sandbox_spec *spec)
{
	json_decref(spec->image_config);
	json_decref(spec->env);
	json_decref(spec->environment.grant);
	json_decref(spec->labels);
	json_decref(spec->network.allow);
	spec->image_config = spec->env = spec->labels = spec->network.allow = NULL;
	spec->environment.grant = NULL;
}

void spec_read_fixed(struct fields *f, struct sandbox_spec *spec)
{
	const char *kernel = fields_string(f, "kernel", KERNEL_NAME_MAX);
	const char *args = fields_string(f, "bootArgs", sizeof(spec->boot_args) - 1);

	spec->cpus = fields_number(f, "cpus", 1, MACHINE_CPUS_MAX, spec->cpus);
	spec->memory_mib = fields_number(f, "memoryMib", MEMORY_MIB_MIN, MACHINE_MEMORY_MIB_MAX,
					 spec->memory_mib);
	spec->disk_mib = fields_number(f, "diskMib", 1, DISK_MIB_MAX, spec->disk_mib);
	spec->init = fields_bool(f, "init", spec->init);
	if (kernel && !is_plain_name(kernel))
		fields_fail(f, "kernel", "must be a name that 'sbx kernel ls' shows");
	if (kernel)
		copy_text(spec->kernel, kernel);
	if (args)
		copy_text(spec->boot_args, args);
	spec->cold = fields_bool(f, "cold", spec->cold) || *spec->kernel || *spec->boot_args;
}

static void check_env(struct fields *f, json_t *env)
{
	const char *name;
	json_t *value;
	size_t total = 0;

	json_object_foreach(env, name, value) {
		size_t size = strlen(name) + json_string_length(value) + 2;

		if (!*name || strchr(name, '=') || !json_is_string(value))
			fields_fail(f, "env", "must map names without '=' to strings");
		if (size > ENV_ENTRY_MAX || (total += size + 8) > ENV_BYTES_MAX)
			fields_fail(f, "env", "exceeds 128 KiB in one variable or 256 KiB in all");
	}
}

json_t *fields_env(struct fields *f)
{
	json_t *env = fields_object(f, "env");

	check_env(f, env);
	return env;
}

bool is_label_name(const char *name)
{
	return text_is_name(name, LABEL_NAME_MAX, "-_./");
}

static void check_labels(struct fields *f, json_t *labels)
{
	const char *name;
	json_t *value;

	if (json_object_size(labels) > LABELS_MAX)
		fields_fail(f, "labels", "exceeds the limit of %d", LABELS_MAX);
	json_object_foreach(labels, name, value)
		if (!is_label_name(name) || !json_is_string(value) ||
		    json_string_length(value) > LABEL_VALUE_MAX)
			fields_fail(f, "labels",
				    "must map names of up to 128 letters, digits and \"-_./\" to "
				    "strings of up to 1 KiB");
}

/* Into a new object, since others may share the old one. */
static void merge(json_t **object, json_t *added)
{
	if (!added)
		return;

	json_t *merged = json_copy(*object);

	json_object_update(merged, added);
	json_decref(*object);
	*object = merged;
}

/* What is too much by itself is refused before it is copied. */
static void add_entries(struct fields *f, const char *name, json_t **object,
			void (*check)(struct fields *f, json_t *entries))
{
	json_t *added = fields_object(f, name);
	bool had_failed = f->failed;

	check(f, added);
	if (f->failed && !had_failed)
		return;
	merge(object, added);
	check(f, *object);
}

static void read_pinned_cpus(struct fields *f, struct sandbox_spec *spec)
{
	json_t *cpus = fields_array(f, "pinCpus", PINNED_CPUS_MAX), *cpu;
	size_t i;

	if (cpus)
		spec->pinned_count = json_array_size(cpus);
	json_array_foreach(cpus, i, cpu) {
		json_int_t number = json_is_integer(cpu) ? json_integer_value(cpu) : -1;

		if (number < 0 || number >= CPU_SETSIZE)
			fields_fail(f, "pinCpus", "must be the numbers of host CPUs");
		spec->pinned_cpus[i] = number;
	}
}

void spec_read_network(struct fields *f, struct sandbox_spec *spec)
{
	policy_read(f, &spec->network);
	spec->bandwidth_mbit =
		fields_number(f, "bandwidthMbit", 0, BANDWIDTH_MBIT_MAX, spec->bandwidth_mbit);
}

int spec_require_no_looser(const struct sandbox_spec *spec, const struct sandbox_spec *before,
			   struct error *err)
{
	bool is_faster = before->bandwidth_mbit &&
			 (!spec->bandwidth_mbit || spec->bandwidth_mbit > before->bandwidth_mbit);

	if (!is_faster && policy_is_within(&spec->network, &before->network))
		return 0;
	*err = (struct error){ CALLER_REFUSED,
			       "a sandbox can only tighten its own network policy and bandwidth" };
	return -1;
}

static void read_off_switch(struct fields *f, const char *name, bool *is_off)
{
	if (!fields_bool(f, name, !*is_off))
		*is_off = true;
	else if (*is_off)
		fields_fail(f, name,
			    "is off for the original or for the account, and so stays off");
}

void spec_read_free(struct fields *f, struct sandbox_spec *spec)
{
	spec_read_network(f, spec);
	add_entries(f, "env", &spec->env, check_env);
	add_entries(f, "labels", &spec->labels, check_labels);
	spec->ttl_ms = fields_number(f, "ttlMs", 0, DURATION_MS_MAX, spec->ttl_ms);
	spec->disk_bytes_per_second =
		fields_number(f, "diskBytesPerSecond", 0, RATE_MAX, spec->disk_bytes_per_second);
	spec->disk_ops_per_second =
		fields_number(f, "diskOpsPerSecond", 0, RATE_MAX, spec->disk_ops_per_second);
	spec->auto_snapshot_ms =
		fields_number(f, "autoSnapshotMs", 0, DURATION_MS_MAX, spec->auto_snapshot_ms);
	if (spec->auto_snapshot_ms && spec->auto_snapshot_ms < AUTO_SNAPSHOT_MS_MIN)
		fields_fail(f, "autoSnapshotMs", "must be at least a second, or 0 for none");
	spec->auto_snapshots_kept = fields_number(f, "autoSnapshotsKept", 1, AUTO_SNAPSHOTS_MAX,
						  spec->auto_snapshots_kept);
	spec->trace = fields_bool(f, "trace", spec->trace);
	read_pinned_cpus(f, spec);
	read_off_switch(f, "snapshots", &spec->snapshots_off);
	read_off_switch(f, "monitoring", &spec->monitoring_off);
}

json_t *pinned_cpus_to_json(const struct sandbox_spec *spec)
{
	json_t *cpus = json_array();

	for (unsigned i = 0; i < spec->pinned_count; i++)
		json_array_append_new(cpus, json_integer(spec->pinned_cpus[i]));
	return cpus;
}

static json_t *number_or_null(uint64_t number)
{
	return number ? json_integer(number) : json_null();
}

json_t *spec_network_to_json(const struct sandbox_spec *spec)
{
	return json_pack("{ss sO sI}", "network", policy_mode_name(spec->network.mode), "allow",
			 spec->network.allow, "bandwidthMbit", (json_int_t)spec->bandwidth_mbit);
}

json_t *spec_to_json(const struct sandbox_spec *spec)
{
	json_t *object = json_pack(
		"{ss si sI sI sb sb sO so so so so sI ss? ss? so sb}", "image", spec->image, "cpus",
		spec->cpus, "memoryMib", (json_int_t)spec->memory_mib, "diskMib",
		(json_int_t)spec->disk_mib, "cold", spec->cold, "init", spec->init, "labels",
		spec->labels, "ttlMs", number_or_null(spec->ttl_ms), "diskBytesPerSecond",
		number_or_null(spec->disk_bytes_per_second), "diskOpsPerSecond",
		number_or_null(spec->disk_ops_per_second), "autoSnapshotMs",
		number_or_null(spec->auto_snapshot_ms), "autoSnapshotsKept",
		(json_int_t)spec->auto_snapshots_kept, "kernel",
		*spec->kernel ? spec->kernel : NULL, "bootArgs",
		*spec->boot_args ? spec->boot_args : NULL, "pinCpus", pinned_cpus_to_json(spec),
		"trace", spec->trace);

	json_object_update_new(object, spec_network_to_json(spec));
	json_object_update_new(object,
			       json_pack("{ss? so sb sb sb}", "environment",
					 text_or_null(spec->environment.name), "environmentVersion",
					 number_or_null(spec->environment.version), "noEnv",
					 spec->no_env, "snapshots", !spec->snapshots_off,
					 "monitoring", !spec->monitoring_off));
	return object;
}

static void put_sealed(json_t *object, const char *name, const json_t *value)
{
	autofree char *sealed = json_object_size(value) ? seal_json(value) : NULL;

	json_object_set_new(object, name, json_string(sealed));
}

char *spec_serialize_secrets(const struct sandbox_spec *spec)
{
	autojson json_t *object = json_object();

	put_sealed(object, "sealedEnv", spec->env);
	put_sealed(object, "sealedGrant", spec->environment.grant);
	return json_dumps(object, JSON_COMPACT);
}

void spec_parse_secrets(struct sandbox_spec *spec, const char *text)
{
	autojson json_t *object = json_loads(text, 0, NULL);
	autojson json_t *env = unseal_json(text_field(object, "sealedEnv"));

	merge(&spec->env, env);
	spec->environment.grant = unseal_json(text_field(object, "sealedGrant"));
}

char *spec_serialize(const struct sandbox_spec *spec)
{
	autojson json_t *object = spec_to_json(spec);

	json_object_update_new(object,
			       json_pack("{ss* sb sb}", "environmentId",
					 text_or_null(spec->environment.id), "forThirdParties",
					 spec->environment.is_for_third_parties, "hasHeldSecrets",
					 spec->has_held_secrets));
	json_object_update_new(object, json_pack("{ss* so*}", "toolKey",
						 text_or_null(spec->tool_key), "lacksNetworkDevice",
						 spec->lacks_network_device ? json_true() : NULL));
	json_object_set(object, "imageConfig", spec->image_config);
	json_object_set_new(object, "imageId", json_string(spec->image_id));
	return json_dumps(object, JSON_COMPACT);
}

static void parse_environment_use(struct fields *f, struct sandbox_spec *spec)
{
	struct environment_use *use = &spec->environment;
	spec->no_env = fields_bool(f, "noEnv", false);
	spec->has_held_secrets = fields_bool(f, "hasHeldSecrets", false);
	copy_text(use->id, fields_string(f, "environmentId", MACHINE_ID_DIGITS) ?: "");
	copy_text(use->name, fields_string(f, "environment", ENVIRONMENT_NAME_MAX) ?: "");
	use->version = fields_number(f, "environmentVersion", 0, INT64_MAX, 0);
	use->is_for_third_parties = fields_bool(f, "forThirdParties", false);
}

void spec_parse(struct sandbox_spec *spec, const char *text)
{
	autojson json_t *object = json_loads(text, 0, NULL);
	struct error ignored;
	struct fields f = fields_begin(object, &ignored);

	spec_init(spec);
	copy_text(spec->image, fields_string(&f, "image", IMAGE_NAME_MAX) ?: "");
	copy_text(spec->image_id, fields_string(&f, "imageId", MACHINE_ID_DIGITS) ?: "");
	merge(&spec->image_config, fields_object(&f, "imageConfig"));
	copy_text(spec->tool_key, text_field(object, "toolKey"));
	spec->lacks_network_device = json_is_true(json_object_get(object, "lacksNetworkDevice"));
	spec_read_fixed(&f, spec);
	spec_read_free(&f, spec);
	policy_load(object, &spec->network);
	parse_environment_use(&f, spec);
}
