/* What a client chooses about a sandbox, and what its copies inherit. */
#pragma once

#include "api/model/json_values.h"
#include "api/model/network/policy.h"

#define BASE_IMAGE "base"
#define NAME_SIZE 64
#define IMAGE_NAME_SIZE 256
#define BANDWIDTH_MBIT_DEFAULT 1000

enum option_trait {
	OPTION_FIXED = 1 << 0, /* once there is a disk, so a copy has its original's */
	OPTION_SELECTS_TEMPLATE = 1 << 1,
	OPTION_SET_LATE = 1 << 2, /* a sandbox that was started ahead can still be given it */
	OPTION_SECRET = 1 << 3,	  /* it is stored sealed, and never shown */
};

/*
 * A row for each option: its type, its member, its name in the API, its default and its traits.
 * api/openapi.yaml has its limits. A LIMIT of 0 is none, a SWITCH that is off stays off in
 * copies, and a copy's MAP adds to its original's.
 */
#define SPEC_OPTIONS(X)                                                                 \
	X(TEXT, image, "image", 0, OPTION_FIXED)                                        \
	X(NUMBER, cpus, "cpus", 1, OPTION_FIXED | OPTION_SELECTS_TEMPLATE)              \
	X(NUMBER, memory_mib, "memoryMib", 512, OPTION_FIXED | OPTION_SELECTS_TEMPLATE) \
	X(NUMBER, disk_mib, "diskMib", 0, OPTION_FIXED | OPTION_SELECTS_TEMPLATE)       \
	X(FLAG, cold, "cold", 0, OPTION_FIXED)                                          \
	X(FLAG, init, "init", 0, OPTION_FIXED)                                          \
	X(FLAG, runs_main, "main", 0, OPTION_FIXED)                                     \
	X(LIST, volumes, "volumes", 0, 0)                                               \
	X(TEXT, kernel, "kernel", 0, OPTION_FIXED)                                      \
	X(TEXT, boot_args, "bootArgs", 0, OPTION_FIXED)                                 \
	X(MAP, env, "env", 0, OPTION_SET_LATE | OPTION_SECRET)                          \
	X(MAP, labels, "labels", 0, OPTION_SET_LATE)                                    \
	X(LIMIT, ttl_ms, "ttlMs", 0, OPTION_SET_LATE)                                   \
	X(TEXT, on_expiry, "onExpiry", 0, OPTION_SET_LATE)                              \
	X(LIMIT, idle_ms, "idleMs", 0, OPTION_SET_LATE)                                 \
	X(LIMIT, disk_bytes_per_second, "diskBytesPerSecond", 0, 0)                     \
	X(LIMIT, disk_ops_per_second, "diskOpsPerSecond", 0, 0)                         \
	X(NUMBER, bandwidth_mbit, "bandwidthMbit", BANDWIDTH_MBIT_DEFAULT, 0)           \
	X(LIMIT, auto_snapshot_ms, "autoSnapshotMs", 0, OPTION_SET_LATE)                \
	X(NUMBER, auto_snapshots_kept, "autoSnapshotsKept", 3, OPTION_SET_LATE)         \
	X(LIST, pinned_cpus, "pinCpus", 0, 0)                                           \
	X(FLAG, trace, "trace", 0, 0)                                                   \
	X(SWITCH, snapshots_off, "snapshots", 0, 0)                                     \
	X(SWITCH, monitoring_off, "monitoring", 0, 0)

typedef uint64_t option_NUMBER, option_LIMIT;
typedef bool option_FLAG, option_SWITCH;
typedef char option_TEXT[1024];
typedef json_t *option_MAP, *option_LIST;

/* The version of an environment that a sandbox has. With no id, it has none. */
struct environment_use {
	char id[MACHINE_ID_SIZE], name[NAME_SIZE];
	uint64_t version;
	bool is_for_third_parties;
	json_t *grant; /* what that version passes, as api/model/secrets/grant.h has it; or NULL */
};

/* It holds a reference to each JSON value, and nobody changes those, so any thread may read them.
 */
struct sandbox_spec {
#define MEMBER(type, member, ...) option_##type member;
	SPEC_OPTIONS(MEMBER)
#undef MEMBER
	struct net_policy network;

	/* What follows from those, or from who asks. */
	char image_id[MACHINE_ID_SIZE]; /* BASE_IMAGE for the built-in one */
	json_t *image_config;		/* as image_settings gives them */
	char tool_key[MACHINE_ID_SIZE]; /* the key with which a tool made it, or empty */
	char mark[MACHINE_ID_SIZE];	/* that of the key which made it, or empty */
	bool lacks_network_device, no_env;
	bool has_held_secrets; /* from an environment, at any time */
	struct environment_use environment;
	json_t *header_rules; /* as api/model/network/header_rules.h has them; or NULL */
};

/* Of an image's details: env, user, workingDir, entrypoint, cmd, start and ready. A new object. */
json_t *image_settings(const json_t *details);
/* Its image's entrypoint and command, as a new array that may be empty. */
json_t *spec_main_command(const struct sandbox_spec *spec);
/* The ports of the hosts that its environment's secrets are bound to; NULL if it has none such. */
const json_t *spec_bound_ports(const struct sandbox_spec *spec);
/* The same, or else those of its header rules. */
const json_t *spec_secret_ports(const struct sandbox_spec *spec);
bool spec_has_server(const struct sandbox_spec *spec);
/* Each of its volumes has an id, a name, a path and readOnly; a template's have only the last. */
bool spec_writes_volume(const struct sandbox_spec *spec);

void spec_init(struct sandbox_spec *spec);
struct sandbox_spec spec_copy(const struct sandbox_spec *spec);
void spec_free(struct sandbox_spec *spec);
/* A new one with the defaults, but for the options that select a template. */
struct sandbox_spec spec_of_template(const struct sandbox_spec *spec);
/* Those options' values, for the caller to free. */
char *spec_name_template(const struct sandbox_spec *spec);
/* A copy without what can be set late. */
struct sandbox_spec spec_of_spare(const struct sandbox_spec *spec);

/* Lays the options that are there over spec. The input fits its schema. */
int spec_read(const json_t *input, struct sandbox_spec *spec, bool is_copy, struct error *err);
/* The part that can change during a sandbox's life. */
int spec_read_network(const json_t *input, struct sandbox_spec *spec, struct error *err);
/* Refuses a policy or a rate that allows what before did not. */
int spec_require_no_looser(const struct sandbox_spec *spec, const struct sandbox_spec *before,
			   struct error *err);
/* Of a sandbox or of a command. */
int spec_require_small_env(json_t *env, struct error *err);

json_t *spec_network_to_json(const struct sandbox_spec *spec);
/* As the API shows it. */
json_t *spec_to_json(const struct sandbox_spec *spec);
/* The stored form: that of the API, with the rest but for variables and files. */
char *spec_serialize(const struct sandbox_spec *spec);
/* Those, sealed. They can be large, and stand apart so that queries of the rest stay quick. */
char *spec_serialize_secrets(const struct sandbox_spec *spec);
void spec_parse(struct sandbox_spec *spec, const char *text, const char *secrets);
