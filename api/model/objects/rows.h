/* What is stored of each thing. A row holds a reference to its JSON values. */
#pragma once

#include "api/model/fault.h"
#include "api/model/objects/spec.h"
#include "api/model/objects/states.h"
#include "api/model/secret.h"
#include "lib/base/clock.h"
#include "lib/base/random.h"
#include "lib/proto/ssh_wire.h"

enum account_state {
	ACCOUNT_OPEN,
	ACCOUNT_CLOSED,
	ACCOUNT_ERASED, /* it keeps its row, without its name */
};

enum quota {
	QUOTA_SANDBOXES,
	QUOTA_CPUS,
	QUOTA_MEMORY_MIB,
	QUOTA_DISK_MIB,
	QUOTA_REQUESTS_PER_MINUTE,
	QUOTA_BANDWIDTH_MBIT,
	QUOTA_DISK_BYTES_PER_SECOND,
	QUOTA_DISK_OPS_PER_SECOND,
	QUOTA_KINDS,
};

struct account_row {
	int64_t serial; /* what other rows know it by */
	char id[MACHINE_ID_SIZE], name[NAME_SIZE];
	enum account_state state;
	uint64_t created_ns, closed_ns;

	bool is_operator;
	uint64_t quotas[QUOTA_KINDS]; /* 0: none */
	bool zero_retention, snapshots_off, monitoring_off;
	char default_environment[MACHINE_ID_SIZE];
	uint64_t delete_stopped_ms; /* 0: they are kept */
};

/* As the API and the database name them. */
extern const char *const quota_names[QUOTA_KINDS];
const char *account_state_name(enum account_state state);
json_t *account_quotas_to_json(const uint64_t quotas[QUOTA_KINDS]);

/* In a cluster, each node but the first has one with a colon and its own id after this. */
#define OWNER_KEY_NAME "owner"
/* Up to 32 ids, each after a space. Empty is no limit, and a space alone allows none. */
#define ID_LIST_SIZE (32 * MACHINE_ID_SIZE + 2)

/* Of its secret, only the hash is stored. */
struct key_row {
	char id[MACHINE_ID_SIZE];
	int64_t account;
	char name[NAME_SIZE];
	unsigned scopes;
	char sandboxes[ID_LIST_SIZE], environments[ID_LIST_SIZE];
	char created_by[MACHINE_ID_SIZE]; /* a key, which may be gone */
	/* With "ownOnly", the mark that is on all that it makes and reaches. Otherwise empty. */
	char mark[MACHINE_ID_SIZE];
	uint64_t created_ns, expires_ns; /* 0: never */
};

static inline bool key_is_owners(const struct key_row *key)
{
	return text_equal(key->name, OWNER_KEY_NAME) || text_after(key->name, OWNER_KEY_NAME ":");
}

/* Stored. */
enum pass_kind {
	PASS_SIGN_IN_LINK = 1,
	PASS_SIGNED_IN = 2,
	PASS_DESKTOP = 3
};

/*
 * A pass lets a browser act for a key: a sign-in to the dashboard, or a link to a desktop. It ends
 * with that key, and with its sandbox if it has one.
 */
struct pass_row {
	char id[MACHINE_ID_SIZE];
	enum pass_kind kind;
	char key_id[MACHINE_ID_SIZE];
	char sandbox_id[MACHINE_ID_SIZE]; /* empty for a sign-in */
	char peer[48];			  /* where a sign-in's link was opened */
	uint64_t created_ns, expires_ns;
};

#define PORT_LABEL_DIGITS 20
#define PORT_TOKEN_PREFIX KEY_PREFIX "port_"
#define PORT_TOKEN_PARAMETER "sbx_token"

/* A hosted port. */
struct port_row {
	char label[sizeof("65535-") + PORT_LABEL_DIGITS]; /* the first of its host name */
	char sandbox_id[MACHINE_ID_SIZE];
	int64_t account; /* the sandbox's */
	uint16_t port;
	char token[sizeof(PORT_TOKEN_PREFIX) + KEY_DIGITS];
	bool is_public, wakes;
	bool is_localhost;   /* its server is always asked by that name */
	bool is_from_inside; /* the sandbox has hosted it by itself */
	uint64_t created_ns;
};

struct port_list {
	struct port_row *all;
	size_t count;
};

#define REQUEST_HASH_DIGITS 64

/* What a cluster's bucket has of a thing. */
struct upload_state {
	uint64_t time_ns; /* 0: nothing */
	bool is_current;
};

struct sandbox_row {
	char id[MACHINE_ID_SIZE];
	int64_t account;
	char name[NAME_SIZE]; /* empty if it has none */
	struct sandbox_spec spec;
	char machine_id[33];
	bool ephemeral; /* it ends with the request that made it */
	/* What it is a copy of, if anything. That may be gone. */
	char parent_id[MACHINE_ID_SIZE], snapshot_id[MACHINE_ID_SIZE];
	/* The Idempotency-Key that it was asked for with, and a fingerprint of that request. */
	char request_key[256], request_hash[REQUEST_HASH_DIGITS + 1];
	uint64_t created_ns;
	uint8_t ssh_seed[SSH_KEY_SIZE]; /* of its host key */

	unsigned walls;	     /* of its latest monitor */
	uint64_t expires_ns; /* 0: never */
	uint16_t ssh_port;   /* 0: none */
	enum sandbox_state state;
	char state_reason[1024];

	/* In a cluster: its owner, if any, and how often that has changed. */
	char node[MACHINE_ID_SIZE];
	int64_t epoch;
	bool is_moving, moves_paused; /* it is to get its guest back on a node that has room */
	struct upload_state upload;
};

/* A new id, machine id and host key. */
void sandbox_row_draw_identity(struct sandbox_row *row);

/* It is added only once its folder is complete, as an image's is. */
struct snapshot_row {
	char id[MACHINE_ID_SIZE];
	int64_t account;
	char name[NAME_SIZE]; /* empty for an automatic one */
	char sandbox_id[MACHINE_ID_SIZE];
	struct sandbox_spec spec;
	bool has_memory;
	bool is_stale; /* its memory held a secret that has been removed */
	struct upload_state upload;
	uint64_t created_ns;
};

struct image_row {
	char id[MACHINE_ID_SIZE];
	int64_t account;
	char name[IMAGE_NAME_SIZE];
	json_t *details; /* the result of "sbx-image unpack" */
	uint64_t created_ns;
};

uint64_t image_row_disk_mib(const struct image_row *row);

/* It is added only once its folder is complete. */
struct volume_row {
	char id[MACHINE_ID_SIZE];
	int64_t account;
	char name[NAME_SIZE]; /* empty for the account's cache of image builds */
	uint64_t size_mib, created_ns;
};

/* Only its latest version is stored, and that is sealed. */
struct environment_row {
	char id[MACHINE_ID_SIZE];
	int64_t account;
	char name[NAME_SIZE];
	uint64_t version;
	bool is_for_third_parties;
	json_t *content; /* see api/model/secrets/content.h */
	uint64_t created_ns, updated_ns;
};

/* What an audit record gets once its request has been answered. */
struct audit_outcome {
	int64_t serial;
	unsigned status;
	char subject[MACHINE_ID_SIZE], subject_name[IMAGE_NAME_SIZE];
	int64_t concerned_account; /* another one, for an operator's request */
};

void sandbox_row_free(struct sandbox_row *row);
void snapshot_row_free(struct snapshot_row *row);
void image_row_free(struct image_row *row);
void environment_row_free(struct environment_row *row);
void port_list_free(struct port_list *list);

#define autorow __attribute__((cleanup(sandbox_row_free)))
#define autosnapshot __attribute__((cleanup(snapshot_row_free)))
#define autoimage __attribute__((cleanup(image_row_free)))
#define autoenvironment __attribute__((cleanup(environment_row_free)))
#define autoports __attribute__((cleanup(port_list_free)))
