/* What a client chooses about a sandbox, and what its copies inherit. */
#pragma once

#include "api/model/helper_protocol.h"
#include "api/net/policy.h"
#include "lib/base/fields.h"

#define BASE_IMAGE "base"
#define IMAGE_NAME_MAX 255
#define KERNEL_NAME_MAX 63
#define ENVIRONMENT_NAME_MAX 63
#define PINNED_CPUS_MAX 32
#define LABELS_MAX 64
#define DISK_MIB_MAX (2 * 1024 * 1024)
#define BANDWIDTH_MBIT_DEFAULT 1000
#define DURATION_MS_MAX (UINT64_C(3650) * 24 * 3600 * 1000)

/* The version of an environment that a sandbox has. With no id, it has none. */
struct environment_use {
	char id[MACHINE_ID_SIZE], name[ENVIRONMENT_NAME_MAX + 1];
	uint64_t version;
	bool is_for_third_parties;
	json_t *grant; /* what that version passes, as api/secrets/grant.h has it; or NULL */
};

/* It holds a reference to each JSON value, and nobody changes those, so any thread may read them.
 */
struct sandbox_spec {
	/* Fixed once there is a disk or saved memory. */
	char image[IMAGE_NAME_MAX + 1];
	char image_id[MACHINE_ID_SIZE]; /* BASE_IMAGE for the kit's */
	json_t *image_config;		/* env, user and workingDir */
	unsigned cpus;
	uint64_t memory_mib, disk_mib;
	bool cold, init;
	bool lacks_network_device;
	char kernel[KERNEL_NAME_MAX + 1]; /* empty: the kit's */
	char boot_args[1024];		  /* after our own */

	/* A copy may have others. 0 is none. */
	json_t *env, *labels; /* objects of strings */
	uint64_t ttl_ms;
	uint64_t disk_bytes_per_second, disk_ops_per_second;
	struct net_policy network;
	uint64_t bandwidth_mbit; /* in each direction */
	uint64_t auto_snapshot_ms, auto_snapshots_kept;
	unsigned pinned_cpus[PINNED_CPUS_MAX];
	unsigned pinned_count;
	bool trace;
	char tool_key[MACHINE_ID_SIZE]; /* the key with which a tool made it, or empty */

	/* A copy cannot undo these. */
	bool no_env, snapshots_off, monitoring_off;
	bool has_held_secrets; /* from an environment, at any time */
	struct environment_use environment;
};

void spec_init(struct sandbox_spec *spec);
struct sandbox_spec spec_copy(const struct sandbox_spec *spec);
void spec_free(struct sandbox_spec *spec);

/* These lay the fields that are there over spec: the two groups above, less the image. */
void spec_read_fixed(struct fields *f, struct sandbox_spec *spec);
void spec_read_free(struct fields *f, struct sandbox_spec *spec);
/* The part of the second that can change during a sandbox's life. */
void spec_read_network(struct fields *f, struct sandbox_spec *spec);
/* Refuses, with the code CALLER_REFUSED, a policy or a rate that allows what before did not. */
int spec_require_no_looser(const struct sandbox_spec *spec, const struct sandbox_spec *before,
			   struct error *err);
json_t *spec_network_to_json(const struct sandbox_spec *spec);
/* As the API shows it, which is without the variables. */
json_t *spec_to_json(const struct sandbox_spec *spec);

/* The stored form: that of the API, with the rest but for variables and files. */
char *spec_serialize(const struct sandbox_spec *spec);
void spec_parse(struct sandbox_spec *spec, const char *text);
/* Those, sealed. They can be large, and stand apart so that queries of the rest stay quick. */
char *spec_serialize_secrets(const struct sandbox_spec *spec);
void spec_parse_secrets(struct sandbox_spec *spec, const char *text);

uint64_t host_memory_mib(void);
json_t *pinned_cpus_to_json(const struct sandbox_spec *spec);
/* The "env" field: NULL, or an object of strings that belongs to the body. */
json_t *fields_env(struct fields *f);
bool is_label_name(const char *name);
/* Of a kernel, a sandbox or a snapshot. It could be a host name, and is no id and no option. */
bool is_plain_name(const char *name);

#define PLAIN_NAME_RULE                                                                        \
	"up to 63 letters, digits, '-', '_' and '.', start with a letter or a digit, and not " \
	"look like an id"
