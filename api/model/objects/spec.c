#include "api/model/objects/spec.h"

#include <assert.h>
#include <inttypes.h>

#include "api/model/fault.h"
#include "api/model/network/header_rules.h"
#include "api/model/seal.h"

#define ENV_BYTES_MAX (256 * KIB)
/* Linux's limit on one argument or variable, with its NUL. */
#define ENV_ENTRY_MAX (128 * KIB)
#define LABELS_MAX 64
#define IDLE_MS_MIN 1000
#define AUTO_SNAPSHOT_MS_MIN 1000

static const struct spec_option {
	enum {
		NUMBER,
		LIMIT,
		FLAG,
		SWITCH,
		TEXT,
		MAP,
		LIST
	} type;
	size_t offset, size;
	const char *name;
	uint64_t fallback;
	unsigned traits;
} options[] = {
#define ROW(type, member, ...) \
	{ type, offsetof(struct sandbox_spec, member), sizeof(option_##type), __VA_ARGS__ },
	SPEC_OPTIONS(ROW)
};

#define for_each_option(option)                            \
	for (const struct spec_option *(option) = options; \
	     (option) < options + ARRAY_SIZE(options); (option)++)
#define VALUE(type, spec, option) (*(type *)((uintptr_t)(spec) + (option)->offset))

static bool is_json(const struct spec_option *option)
{
	return option->type == MAP || option->type == LIST;
}

static void set_default(struct sandbox_spec *spec, const struct spec_option *option)
{
	if (is_json(option)) {
		json_decref(VALUE(option_MAP, spec, option));
		VALUE(option_MAP, spec, option) =
			option->type == MAP ? json_object() : json_array();
	} else if (option->type == NUMBER || option->type == LIMIT) {
		VALUE(uint64_t, spec, option) = option->fallback;
	} else {
		VALUE(char, spec, option) = option->fallback;
	}
}

void spec_init(struct sandbox_spec *spec)
{
	*spec = (struct sandbox_spec){ .network = policy_new(NET_INTERNET),
				       BASE_IMAGE,
				       json_object() };
	for_each_option(option)
		set_default(spec, option);
	copy_text(spec->image, BASE_IMAGE);
	copy_text(spec->on_expiry, "stop");
}

json_t *image_settings(const json_t *details)
{
	return json_pick(details, (const char *const[]){ "env", "user", "workingDir", "entrypoint",
							 "cmd", "start", "ready", NULL });
}

json_t *spec_main_command(const struct sandbox_spec *spec)
{
	json_t *argv = json_array();

	json_array_extend(argv, given(spec->image_config, "entrypoint"));
	json_array_extend(argv, given(spec->image_config, "cmd"));
	return argv;
}

bool spec_has_server(const struct sandbox_spec *spec)
{
	return *text_field(spec->image_config, "start");
}

const json_t *spec_bound_ports(const struct sandbox_spec *spec)
{
	const json_t *ports = given(spec->environment.grant, "ports");

	return json_array_size(ports) ? ports : NULL;
}

const json_t *spec_secret_ports(const struct sandbox_spec *spec)
{
	return spec_bound_ports(spec) ?: given(spec->header_rules, "ports");
}

bool spec_writes_volume(const struct sandbox_spec *spec)
{
	json_t *volume;
	size_t i;

	json_array_foreach(spec->volumes, i, volume)
		if (given(volume, "id") && !flag_or(volume, "readOnly", false))
			return true;
	return false;
}

struct sandbox_spec spec_copy(const struct sandbox_spec *spec)
{
	for_each_option(option)
		if (is_json(option))
			json_incref(VALUE(option_MAP, spec, option));
	json_incref(spec->image_config);
	json_incref(spec->header_rules);
	json_incref(spec->environment.grant);
	policy_copy(&spec->network);
	return *spec;
}

void spec_free(struct sandbox_spec *spec)
{
	for_each_option(option)
		if (is_json(option))
			json_decrefp(&VALUE(option_MAP, spec, option));
	json_decrefp(&spec->image_config);
	json_decrefp(&spec->header_rules);
	json_decrefp(&spec->environment.grant);
	policy_free(&spec->network);
}

struct sandbox_spec spec_of_template(const struct sandbox_spec *spec)
{
	struct sandbox_spec bare;

	spec_init(&bare);
	for_each_option(option)
		if (option->traits & OPTION_SELECTS_TEMPLATE)
			memcpy(&VALUE(char, &bare, option), &VALUE(char, spec, option),
			       option->size);
	memcpy(bare.image_id, spec->image_id, MACHINE_ID_SIZE);
	json_object_update(bare.image_config, spec->image_config);
	for (size_t i = 0; i < json_array_size(spec->volumes); i++)
		json_array_append_new(bare.volumes,
				      json_pick(json_array_get(spec->volumes, i),
						(const char *const[]){ "readOnly", NULL }));
	bare.network.mode = NET_NONE;
	bare.lacks_network_device = spec->lacks_network_device;
	return bare;
}

char *spec_name_template(const struct sandbox_spec *spec)
{
	autobuffer struct buffer name = { 0 };

	buffer_printf(&name, "%s", spec->image_id);
	for_each_option(option) {
		if (!(option->traits & OPTION_SELECTS_TEMPLATE))
			continue;
		assert(option->type == NUMBER || option->type == FLAG);
		buffer_printf(&name, "-%" PRIu64,
			      option->type == FLAG ? VALUE(bool, spec, option)
						   : VALUE(uint64_t, spec, option));
	}
	for (size_t i = 0; i < json_array_size(spec->volumes); i++)
		buffer_printf(&name, "%s%c", i ? "" : "-",
			      flag_or(json_array_get(spec->volumes, i), "readOnly", false) ? 'r'
											   : 'w');
	return xasprintf("%s%s", name.data, spec->lacks_network_device ? "-nonet" : "");
}

struct sandbox_spec spec_of_spare(const struct sandbox_spec *spec)
{
	struct sandbox_spec spare = spec_copy(spec);

	for_each_option(option)
		if (option->traits & OPTION_SET_LATE)
			set_default(&spare, option);
	json_decref(spare.environment.grant);
	spare.environment =
		(struct environment_use){ .is_for_third_parties =
						  spec->environment.is_for_third_parties };
	json_decrefp(&spare.header_rules);
	spare.has_held_secrets = false;
	*spare.tool_key = *spare.mark = '\0';
	return spare;
}

/* Into a new object, since others may share the old one. */
static void merge(json_t **object, json_t *added)
{
	if (!json_object_size(added))
		return;
	json_t *merged = json_copy(*object);

	json_object_update(merged, added);
	json_decref(*object);
	*object = merged;
}

static void set_option(struct sandbox_spec *spec, const struct spec_option *option, json_t *value)
{
	if ((option->type == NUMBER || option->type == LIMIT) && json_is_integer(value)) {
		VALUE(uint64_t, spec, option) = json_integer_value(value);
	} else if (option->type == FLAG || option->type == SWITCH) {
		VALUE(bool, spec, option) = json_is_true(value) == (option->type == FLAG);
	} else if (option->type == TEXT) {
		snprintf(&VALUE(char, spec, option), option->size, "%s",
			 json_string_value(value) ?: "");
	} else if (option->type == MAP) {
		merge(&VALUE(option_MAP, spec, option), value);
	} else if (option->type == LIST && json_is_array(value)) {
		json_decref(VALUE(option_LIST, spec, option));
		VALUE(option_LIST, spec, option) = json_incref(value);
	}
}

int spec_require_small_env(json_t *env, struct error *err)
{
	const char *name;
	size_t total = 0;
	json_t *value;

	json_object_foreach(env, name, value) {
		size_t size = strlen(name) + json_string_length(value) + 2;

		if (!json_is_string(value))
			return fault_in(err, "env", "must map names to strings");
		if (size > ENV_ENTRY_MAX || (total += size + 8) > ENV_BYTES_MAX)
			return fault_in(err, "env",
					"exceeds 128 KiB in one variable or 256 KiB in all");
	}
	return 0;
}

/* What no schema can say, since it takes two fields or an original. */
static int check_whole(struct sandbox_spec *spec, struct error *err)
{
	const char *name;
	json_t *value;

	if (json_object_size(spec->labels) > LABELS_MAX)
		return fault_in(err, "labels", "exceeds the limit of %d", LABELS_MAX);
	json_object_foreach(spec->labels, name, value)
		if (!json_is_string(value))
			return fault_in(err, "labels", "must map names to strings");
	if (spec->auto_snapshot_ms && spec->auto_snapshot_ms < AUTO_SNAPSHOT_MS_MIN)
		return fault_in(err, "autoSnapshotMs", "must be at least a second, or 0 for none");
	if (spec->idle_ms && spec->idle_ms < IDLE_MS_MIN)
		return fault_in(err, "idleMs", "must be at least a second, or 0 for never");
	return spec_require_small_env(spec->env, err);
}

int spec_read(const json_t *input, struct sandbox_spec *spec, bool is_copy, struct error *err)
{
	/* What is too much by itself is refused before it is copied. */
	if (spec_require_small_env(given(input, "env"), err) < 0)
		return -1;
	for_each_option(option) {
		json_t *value = given(input, option->name);

		if (value && is_copy && option->traits & OPTION_FIXED)
			return fault_in(err, option->name,
					"cannot be chosen: a copy has that of its original");
		if (json_is_true(value) && option->type == SWITCH && VALUE(bool, spec, option))
			return fault_in(
				err, option->name,
				"is off for the original or for the account, and so stays off");
		if (value)
			set_option(spec, option, value);
	}
	spec->cold |= *spec->kernel || *spec->boot_args;
	return header_rules_read(input, &spec->header_rules, err) ?: policy_read(input, &spec->network, err) ?: check_whole(spec, err);
}

int spec_read_network(const json_t *input, struct sandbox_spec *spec, struct error *err)
{
	spec->bandwidth_mbit = number_or(input, "bandwidthMbit", spec->bandwidth_mbit);
	return header_rules_read(input, &spec->header_rules, err)
		       ?: policy_read(input, &spec->network, err);
}

int spec_require_no_looser(const struct sandbox_spec *spec, const struct sandbox_spec *before,
			   struct error *err)
{
	bool is_faster = before->bandwidth_mbit &&
			 (!spec->bandwidth_mbit || spec->bandwidth_mbit > before->bandwidth_mbit);

	if (!is_faster && policy_is_within(&spec->network, &before->network))
		return 0;
	return fault_set(err, FAULT_FORBIDDEN,
			 "a sandbox can only tighten its own network policy and bandwidth");
}

static json_t *option_to_json(const struct sandbox_spec *spec, const struct spec_option *option)
{
	switch (option->type) {
	case NUMBER:
		return json_integer(VALUE(uint64_t, spec, option));
	case LIMIT:
		return json_from_count(VALUE(uint64_t, spec, option));
	case FLAG:
	case SWITCH:
		return json_boolean(VALUE(bool, spec, option) == (option->type == FLAG));
	case TEXT:
		return json_from_text(text_or_null(&VALUE(char, spec, option)));
	default:
		return json_incref(VALUE(option_MAP, spec, option));
	}
}

json_t *spec_network_to_json(const struct sandbox_spec *spec)
{
	json_t *object = policy_to_json(&spec->network);

	json_object_set_new(object, "bandwidthMbit", json_integer(spec->bandwidth_mbit));
	return object;
}

json_t *spec_to_json(const struct sandbox_spec *spec)
{
	json_t *object = json_object();

	for_each_option(option)
		if (!(option->traits & OPTION_SECRET))
			json_object_set_new(object, option->name, option_to_json(spec, option));
	json_object_update_new(object, spec_network_to_json(spec));
	json_object_update_new(object,
			       json_pack("{ss? so sb}", "environment",
					 text_or_null(spec->environment.name), "environmentVersion",
					 json_from_count(spec->environment.version), "noEnv",
					 spec->no_env));
	return object;
}

char *spec_serialize(const struct sandbox_spec *spec)
{
	autojson json_t *object = spec_to_json(spec);

	json_object_update_new(
		object, json_pack("{ss* sb sb ss* ss* so* sO ss}", "environmentId",
				  text_or_null(spec->environment.id), "forThirdParties",
				  spec->environment.is_for_third_parties, "hasHeldSecrets",
				  spec->has_held_secrets, "toolKey", text_or_null(spec->tool_key),
				  "mark", text_or_null(spec->mark), "lacksNetworkDevice",
				  spec->lacks_network_device ? json_true() : NULL, "imageConfig",
				  spec->image_config, "imageId", spec->image_id));
	return json_dumps(object, JSON_COMPACT);
}

char *spec_serialize_secrets(const struct sandbox_spec *spec)
{
	autofree char *env = json_object_size(spec->env) ? seal_json(spec->env) : NULL;
	autofree char *grant = json_object_size(spec->environment.grant)
				       ? seal_json(spec->environment.grant)
				       : NULL;
	autofree char *rules = spec->header_rules ? seal_json(spec->header_rules) : NULL;
	autojson json_t *object = json_pack("{ss* ss* ss*}", "sealedEnv", env, "sealedGrant", grant,
					    "sealedHeaderRules", rules);

	return json_dumps(object, JSON_COMPACT);
}

void spec_parse(struct sandbox_spec *spec, const char *text, const char *secrets)
{
	autojson json_t *object = json_loads(text, 0, NULL), *sealed = json_loads(secrets, 0, NULL);
	autojson json_t *env = unseal_json(text_field(sealed, "sealedEnv"));
	struct environment_use *use = &spec->environment;

	spec_init(spec);
	for_each_option(option)
		if (given(object, option->name))
			set_option(spec, option, given(object, option->name));
	policy_load(object, &spec->network);
	merge(&spec->env, env);
	merge(&spec->image_config, given(object, "imageConfig"));
	copy_text(spec->image_id, text_field(object, "imageId"));
	copy_text(spec->tool_key, text_field(object, "toolKey"));
	copy_text(spec->mark, text_field(object, "mark"));
	spec->lacks_network_device = flag_or(object, "lacksNetworkDevice", false);
	spec->no_env = flag_or(object, "noEnv", false);
	spec->has_held_secrets = flag_or(object, "hasHeldSecrets", false);
	copy_text(use->id, text_field(object, "environmentId"));
	copy_text(use->name, text_field(object, "environment"));
	use->version = number_field(object, "environmentVersion");
	use->is_for_third_parties = flag_or(object, "forThirdParties", false);
	spec->header_rules = unseal_json(text_field(sealed, "sealedHeaderRules"));
	use->grant = unseal_json(text_field(sealed, "sealedGrant"));
}
